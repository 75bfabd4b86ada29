//! Random stories. `SIM_SEEDS` chooses them: `5000..6000`, or `5123` for one.

use std::num::NonZero;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::{env, panic, thread};

use nitless_tests::sim::story;

#[test]
fn every_seed_keeps_every_promise() {
    let seeds = env::var("SIM_SEEDS").unwrap_or("0..200".into());
    let parse = |text: &str| text.parse::<u64>().expect("SIM_SEEDS is a number or a range");
    let (first, end) = seeds.split_once("..").map_or_else(
        || (parse(&seeds), parse(&seeds) + 1),
        |(first, end)| (parse(first), parse(end)),
    );
    let (next, kills) = (AtomicU64::new(first), AtomicUsize::new(0));
    let play = || {
        while let seed = next.fetch_add(1, Relaxed)
            && seed < end
        {
            match panic::catch_unwind(|| story::random(seed)).unwrap_or(Err("a panic".into())) {
                Ok(killed) => kills.fetch_add(killed, Relaxed),
                Err(why) => {
                    panic!("seed {seed} fails; `make simulate SEEDS={seed}` repeats it: {why}")
                }
            };
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(play);
        }
    });
    println!("{} seeds, {} processes killed", end - first, kills.into_inner());
}

#[test]
fn a_seed_always_gives_the_same_story() {
    let kills = || (0..6).map(story::random).collect::<Result<Vec<_>, _>>().unwrap();
    let first = kills();
    assert!(first.iter().sum::<usize>() > 0);
    assert_eq!(first, kills());
}
