//! The signals that tell the server to stop.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

/// The signals that ask the process to stop: Ctrl-C and SIGTERM.
#[cfg(unix)]
pub(super) struct Signals(Signal, Signal);
#[cfg(windows)]
pub(super) struct Signals(CtrlC, CtrlBreak);

impl Signals {
    /// Starts to catch the signals, so that they no longer kill the process.
    pub(super) fn listen() -> io::Result<Self> {
        #[cfg(unix)]
        let signals = Self(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        #[cfg(windows)]
        let signals = Self(ctrl_c()?, ctrl_break()?);
        Ok(signals)
    }

    pub(super) async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
        }
    }
}
