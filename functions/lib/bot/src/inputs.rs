//! Reads from the forge what a review works from. The service and CI mode both read through here.

pub mod evidence;
pub(crate) mod remarks;
