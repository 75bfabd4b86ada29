//! Declares, reads and validates settings.
//!
//! A crate declares the settings it needs once, with [`declare!`]. Parsing, `nitless config` and
//! the settings page of the docs all come from that declaration. This crate does no I/O: a binary
//! gathers [`Sources`] at its edge and hands them in.
//!
//! ```
//! use std::time::Duration;
//! use nitless_settings::{Group, Origin, Problems, Sources, declare};
//!
//! declare! {
//!     /// How long to wait.
//!     pub struct Waiting: "Waiting" {
//!         /// How long a call may stay silent.
//!         pub timeout: Duration = "AI_TIMEOUT" or "300s";
//!     }
//! }
//!
//! let sources = Sources::default().then(Origin::Environment, [("AI_TIMEOUT", "2m")]);
//! let mut problems = Problems::default();
//! let waiting = Waiting::read(&sources, &mut problems);
//! problems.check()?;
//! assert_eq!(waiting.timeout, Duration::from_secs(120));
//! # Ok::<(), Problems>(())
//! ```

mod certificate;
mod group;
mod problems;
mod sources;
mod value;

pub use certificate::explain_certificate_error;
pub use group::{Declaration, Group};
pub use problems::Problems;
pub use sources::{Origin, Sources};
pub use value::{BaseUrl, Cap, Secret, Value};

#[doc(hidden)]
pub use value::parse_choice;
