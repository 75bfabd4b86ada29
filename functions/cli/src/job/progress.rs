//! Shows on standard error that the model is at work.

use std::io;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use nitless_engine::Progress;
use tracing::Level;

use crate::output::terminal;

const TICK: Duration = Duration::from_millis(120);

/// Prints progress to standard error, unless `--quiet` is given.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ProgressOutput {
    quiet: bool,
}

impl ProgressOutput {
    /// Unless `quiet`, turns on progress messages and logged warnings, such as a retried request, on standard error.
    pub(crate) fn start(quiet: bool) -> Self {
        if !quiet {
            let log = tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(Level::WARN);
            log.without_time().with_target(false).with_ansi(false).init();
        }
        Self { quiet }
    }

    pub(crate) fn note(self, message: &str) {
        if !self.quiet {
            terminal::print_note(message);
        }
    }

    /// Returns a function that updates a progress bar. The bar is drawn only on a terminal, and is cleared on drop.
    pub(crate) fn progress_bar(self) -> impl Fn(Progress) + Sync + use<> {
        let style = ProgressStyle::with_template("{spinner} {bar:24} {pos}/{len} steps, {elapsed}")
            .expect("the template is valid");
        let bar = if self.quiet { ProgressBar::hidden() } else { ProgressBar::new(1) };
        let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        move |Progress { done, total }| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        }
    }
}
