//! Webhook verification and queue messages.
