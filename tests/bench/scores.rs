//! Prints each figure beside its target, and keeps count of the misses.

use std::process::ExitCode;

/// The table so far.
pub(crate) struct Scores {
    missed: usize,
}

impl Scores {
    pub(crate) fn start() -> Self {
        println!("{:<52}{:>14}{:>20}", "", "measured", "target");
        Self { missed: 0 }
    }

    /// Names the figures that follow.
    #[expect(clippy::unused_self, reason = "a row belongs under the table's heading")]
    pub(crate) fn heading(&self, what: &str) {
        println!("{what}");
    }

    /// Prints a figure that has no target of its own.
    #[expect(clippy::unused_self, reason = "a row belongs under the table's heading")]
    pub(crate) fn note(&self, what: &str, figure: f64, unit: &str) {
        println!("{what:<52}{figure:>10.2} {unit}");
    }

    /// Prints a figure that must stay below `limit`, and counts a miss if it does not.
    pub(crate) fn check(&mut self, what: &str, figure: f64, limit: f64, unit: &str) {
        let met = figure < limit;
        self.missed += usize::from(!met);
        let (target, mark) = (format!("under {limit}"), if met { "ok" } else { "MISSED" });
        println!("{what:<52}{figure:>10.2} {unit:<3}{target:>16} {unit:<3}  {mark}");
    }

    pub(crate) fn finish(self) -> ExitCode {
        println!("\nTargets missed: {}", self.missed);
        if self.missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

/// A count as a figure.
pub(crate) fn figure(count: usize) -> f64 {
    u32::try_from(count).expect("a modest count").into()
}
