//! Finds the definitions that the lines in focus use, and those that they lie in.

use std::cmp::Reverse;
use std::sync::Arc;

use nitless_syntax::{Definition, Kind, Likeness};

use super::Search;
use super::affinity::TIED;
use super::page::{Excerpt, Rank, length};
use super::touch::{Touch, Usage};
use crate::codebase::Document;

/// How many files are parsed for one name, and how many of its definitions are shown.
const MAX_FILES: usize = 5;
const MAX_DEFINITIONS: usize = 3;
/// A candidate that is this far behind the best is not the one that is meant.
const LEAD: i32 = 20;
/// The most lines of a definition that is shown whole at each rank.
const BODIES: [(u32, Rank); 3] = [(20, Rank::ShortBody), (60, Rank::Body), (160, Rank::LongBody)];
/// The same for one that holds a change. Of a longer one, so many lines around the change come first.
const MAX_HOLDER_LINES: u32 = 80;
const HOLDER_MARGIN: u32 = 20;
const CONSTRUCTORS: [&str; 5] = ["constructor", "__init__", "__construct", "initialize", "new"];

struct Candidate {
    document: Arc<Document>,
    definition: Definition,
    score: i32,
}

impl Search<'_> {
    pub(super) async fn find_definitions(&mut self, touches: &[Touch]) {
        let mut uses = Vec::new();
        for touch in touches {
            uses.extend(touch.uses.iter().map(|(name, usage)| (*usage, touch, name)));
        }
        uses.sort_by_key(|(usage, ..)| *usage);
        for (usage, touch, (name, qualifier)) in uses {
            let candidates = self.resolve(touch, name, qualifier.as_deref(), usage).await;
            let is_alone = self.found[name].definitions.len() == 1;
            for (place, candidate) in candidates.iter().enumerate() {
                let is_meant = place == 0 && (candidate.score >= TIED || is_alone);
                self.offer_definition(candidate, usage, is_meant);
            }
        }
    }

    /// The definitions that a use may mean, best first.
    async fn resolve(
        &mut self,
        touch: &Touch,
        name: &str,
        qualifier: Option<&str>,
        usage: Usage,
    ) -> Vec<Candidate> {
        let (hits, files, vantage) =
            (Arc::clone(&self.found[name]), &self.context.index.files, &touch.vantage);
        let rules = self.codebase.rules;
        let near = vantage.within_reach(&hits.definitions, |(file, _)| &files[*file as usize]);
        let mut paths: Vec<_> = near
            .map(|(path, (_, likeness))| (vantage.to_file(path, name, qualifier), *likeness, path))
            .filter(|(score, ..)| *score >= TIED || !(usage.is_bare || usage.is_nearby))
            .collect();
        paths.sort_by_cached_key(|(score, likeness, path)| {
            let doubts = i32::from(*likeness != Likeness::Plain)
                + i32::from(rules.exclusion(path).is_some());
            Reverse(score - doubts * LEAD / 2)
        });

        let (mut candidates, mut best_file) = (Vec::new(), None);
        for (of_file, _, path) in paths.into_iter().take(MAX_FILES) {
            if best_file.is_some_and(|best| of_file + LEAD <= best) {
                break;
            }
            let Some(document) = self.open(path).await else { continue };
            let is_it = |it: &&Definition| {
                let is_own_type = it.kind == Kind::Function && it.owner.as_deref() == Some(name);
                let is_stranger = usage.is_bare
                    && qualifier.is_none()
                    && it.owner.as_deref().is_some_and(|owner| !vantage.may_inherit(owner));
                it.name == name
                    && it.kind != Kind::Scope
                    && !is_own_type
                    && !(is_stranger && *path != touch.path)
            };
            for definition in document.outline().definitions.iter().filter(is_it) {
                best_file.get_or_insert(of_file);
                let score = of_file + vantage.to_owner(definition.owner.as_deref(), qualifier);
                candidates.push(Candidate {
                    document: Arc::clone(&document),
                    definition: definition.clone(),
                    score,
                });
            }
        }
        // Of a declaration and its implementation, the one with a body tells more.
        candidates.sort_by_key(|it| {
            Reverse((it.score, it.definition.lines.end() > it.definition.signature.end()))
        });
        let best = candidates.first().map_or(0, |it| it.score);
        candidates.retain(|it| it.score + LEAD > best);
        candidates.truncate(if best >= TIED { MAX_DEFINITIONS } else { 1 });
        candidates
    }

    fn offer_definition(&mut self, candidate: &Candidate, usage: Usage, is_meant: bool) {
        let Candidate { document, definition, score } = candidate;
        let rank = match (usage, is_meant) {
            (Usage { is_nearby: true, .. }, _) => Rank::Nearby,
            (_, true) => Rank::Signature,
            (_, false) => Rank::Namesake,
        };
        self.offer(rank, Excerpt::of(document, definition.signature.clone()));
        if !is_meant && *score < TIED {
            return;
        }
        let least = if is_meant && !usage.is_nearby { Rank::ShortBody } else { Rank::Nearby };
        if let Some((_, body)) = BODIES.iter().find(|(lines, _)| length(definition) <= *lines) {
            self.offer(least.max(*body), Excerpt::of(document, definition.lines.clone()));
        }
        // Of a long definition, its comments and the way to make one stand in for the body.
        let preface = *definition.lines.start()..=*definition.signature.end();
        self.offer(least.max(Rank::Body), Excerpt::of(document, preface));
        let makes_it = |it: &&Definition| {
            it.owner.as_ref() == Some(&definition.name)
                && (it.name == definition.name || CONSTRUCTORS.contains(&it.name.as_str()))
        };
        for constructor in document.outline().definitions.iter().filter(makes_it) {
            self.offer(least.max(Rank::Body), Excerpt::of(document, constructor.signature.clone()));
        }
        // Operators and conversions call the methods of an `impl … for` without naming them.
        let extends_it = |it: &&Definition| {
            it.kind == Kind::Scope
                && it.name == definition.name
                && length(it) <= MAX_HOLDER_LINES
                && document.mentions(*it.signature.start()).any(|word| word.name == "for")
        };
        for block in document.outline().definitions.iter().filter(extends_it) {
            self.offer(Rank::LongBody, Excerpt::of(document, block.lines.clone()));
        }
    }

    pub(super) fn find_surroundings(&mut self, touch: &Touch) {
        let Some(document) = &touch.document else { return };
        for run in &touch.runs {
            let Some(holder) = document.outline().around(*run.start()).next() else { continue };
            self.offer(Rank::Holder, Excerpt::of(document, holder.signature.clone()));
            if length(holder) <= MAX_HOLDER_LINES {
                self.offer(Rank::HolderBody, Excerpt::of(document, holder.lines.clone()));
            } else if holder.kind == Kind::Function {
                self.offer(Rank::HolderBody, Excerpt::around(document, run.clone(), HOLDER_MARGIN));
                self.offer(
                    Rank::LongBody,
                    Excerpt::around(document, run.clone(), 4 * HOLDER_MARGIN),
                );
            }
        }
    }
}
