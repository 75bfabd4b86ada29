//! How the server learns that it should stop, and tells its tasks.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};
use tokio::sync::watch;

/// Ctrl-C, and a supervisor's request to end.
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

/// A request that every task finish its current message, and take no new one.
#[derive(Clone, Default)]
pub(super) struct Shutdown(watch::Sender<bool>);

impl Shutdown {
    pub(super) fn request(&self) {
        self.0.send_replace(true);
    }

    pub(super) async fn requested(&self) {
        let mut requests = self.0.subscribe();
        requests.wait_for(|&requested| requested).await.expect("this holds a sender");
    }

    /// Waits for `future`, unless a stop is requested first.
    pub(super) async fn unless<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.requested() => None,
            output = future => Some(output),
        }
    }
}
