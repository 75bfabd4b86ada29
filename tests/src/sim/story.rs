//! Stories that a seed makes up.

use std::time::Duration;

use tokio::time::sleep;

use super::{Pull, ROOM_FOR_TOOLS, Setup, Venue, run};

const PULLS: u64 = 3;
const STEPS: usize = 8;
const COMMENTS: [&str; 3] = ["/review", "/help", "@nitless why?"];

/// People open, push to, comment on, close and reopen a few pull requests, and CI reports on them,
/// while everything fails around them.
/// Gives how many processes were killed, or the promise that was broken.
pub fn random(seed: u64) -> Result<usize, String> {
    let cap = usize::try_from(seed % 3).expect("a small number");
    let written = cap.to_string();
    let uses_tools = seed.is_multiple_of(4);
    let mut settings = vec![("REVIEW_APPROVE", "always"), ("AI_MAX_CONCURRENT_CALLS", &*written)];
    settings.extend(uses_tools.then_some(ROOM_FOR_TOOLS));
    run(Setup { seed, settings: &settings, store: None }, async |sim| {
        let chaos = &sim.chaos;
        let coin = || chaos.pick(0..2) == 0;
        let venue = || if coin() { Venue::Thread } else { Venue::Conversation };
        chaos.fail([0.005, 0.02, 0.05, 0.1][usize::try_from(chaos.pick(0..4)).expect("an index")]);
        sim.bill().behaviour.lookups = usize::from(uses_tools);
        for _ in 0..STEPS {
            let number = chaos.pick(1..PULLS + 1);
            if number > sim.world().pulls.len() as u64 {
                sim.open(Pull {
                    heads: vec![coin()],
                    parts: 2 * usize::from(coin()),
                    is_ci_running: chaos.pick(0..4) == 0,
                    ..Pull::default()
                });
            } else if chaos.pick(0..4) == 0 {
                sim.comment(
                    number,
                    venue(),
                    COMMENTS[usize::try_from(chaos.pick(0..3)).expect("an index")],
                );
            } else if sim.pull(number).is_closed || chaos.pick(0..4) == 0 {
                sim.set_closed(number, !sim.pull(number).is_closed);
            } else {
                sim.push(number, coin());
            }
            let longest = if coin() { 20_000 } else { 300_000 };
            sleep(Duration::from_millis(chaos.pick(0..longest))).await;
        }
        sleep(Duration::from_mins(chaos.pick(0..10))).await;
        let pulls = sim.world().pulls.clone();
        for pull in pulls {
            if pull.is_ci_running {
                sim.pass_ci(pull.number);
            }
            let is_blocked = pull.check().is_some_and(|check| check.title == "1 blocking finding");
            if is_blocked && !pull.is_closed && coin() {
                sim.decline(pull.number, venue());
            }
        }

        sim.verify().await?;
        let in_flight = sim.bill().most_in_flight;
        if cap > 0 && in_flight > cap {
            return Err(format!("{in_flight} calls were in flight, and the cap is {cap}"));
        }
        Ok(chaos.kills())
    })
}
