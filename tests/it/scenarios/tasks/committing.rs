//! Committing a posted suggestion gives exactly the file that the model meant.

use fastrand::Rng;
use nitless_tests::github::InlineComment;

use super::*;

const FILES: usize = 45;

/// A file, and an edit of it.
struct Sample {
    path: String,
    text: String,
    intended: String,
    suggestion: Value,
}

impl Sample {
    fn new(number: usize, rng: &mut Rng) -> Self {
        let (unit, ending) = (["\t", "    "][rng.usize(..2)], ["\n", "\r\n"][rng.usize(..2)]);
        let last_ending = ["", ending][rng.usize(..2)];
        let calls = (0..rng.usize(1..6)).map(|at| format!("{unit}step{at}()"));
        let lines: Vec<_> = ["package p".into(), "func f() {".into()]
            .into_iter()
            .chain(calls)
            .chain(["}".into()])
            .collect();
        let first = rng.usize(2..lines.len() - 1);
        let last = rng.usize(first..lines.len());
        let body = ["done()", "say(\"é\\t<b>\")", "// ```go", "x := `a`"][rng.usize(..4)];
        let mut new =
            vec![format!("{unit}if ok {{"), format!("{unit}{unit}{body}"), format!("{unit}}}")];
        new.extend(
            rng.bool().then(|| [String::new(), format!("{unit}rest()")]).into_iter().flatten(),
        );
        new.extend((last == lines.len() - 1).then(|| "}".to_owned()));

        // Models are careless of endings and of indentation.
        let exact = new.join("\n");
        let replacement = match rng.usize(..5) {
            0 => exact.replace('\n', "\r\n"),
            1 => exact + "\n",
            2 => exact.replace('\t', "    "),
            3 => exact.trim_start().to_owned(),
            _ => exact,
        };
        let path = format!("p/f{number}.go");
        Self {
            suggestion: suggestion(
                &path,
                first + 1,
                &lines[first..=last].join("\n"),
                &replacement,
                "Guard it",
            ),
            text: lines.join(ending) + last_ending,
            intended: [&lines[..first], &new, &lines[last + 1..]].concat().join(ending)
                + last_ending,
            path,
        }
    }
}

/// What GitHub commits: the lines of the fence in place of all those of the comment, with the
/// file's own endings.
fn committed(text: &str, comment: &InlineComment) -> String {
    let mut body = comment.body.lines().skip_while(|line| !line.ends_with("`suggestion"));
    let fence = body.next().expect("a suggestion").trim_end_matches("suggestion");
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines: Vec<_> = text.split(ending).collect();
    let [first, last] = [comment.start_line.unwrap_or(comment.line), comment.line]
        .map(|it| usize::try_from(it).expect("a line"));
    lines.splice(first - 1..last, body.take_while(|line| !line.starts_with(fence)));
    lines.join(ending)
}

#[tokio::test]
async fn a_committed_suggestion_gives_the_intended_file_whatever_its_whitespace() {
    let (bot, repo) = shop(&[("REVIEW_TRIGGER", "request")]).await;
    for seed in 0..3 {
        let mut rng = Rng::with_seed(seed);
        let samples: Vec<_> = (0..FILES).map(|number| Sample::new(number, &mut rng)).collect();
        let suggestions: Vec<_> = samples.iter().map(|it| &it.suggestion).collect();
        bot.model.once(Stage::Task(Improve), Reply::json(&json!({"suggestions": suggestions})));
        let pull = repo.open(
            samples.iter().fold(Files::new(), |all, it| all.write(&it.path, it.text.clone())),
        );
        let answer = ask(&bot, &pull, Improve).await;

        let comments = pull.inline_comments();
        assert!(comments.len() > FILES * 9 / 10, "seed {seed}: {answer}");
        for comment in comments {
            let sample = samples.iter().find(|it| it.path == comment.path).unwrap();
            assert_eq!(
                committed(&sample.text, &comment),
                sample.intended,
                "seed {seed}: {}",
                sample.suggestion
            );
        }
    }
}
