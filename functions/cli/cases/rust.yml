# Written and labelled by a model. A case with no `defect` is sound. `deciding` is the line outside
# the diff that shows which of the two it is.

- id: rust-millis
  title: Use the configured timeout
  defect: >-
    The configured timeout is in milliseconds and is read as seconds, so the default waits for
    83 minutes in place of 5 seconds.
  deciding:
    path: src/config.rs
    line: "/// How long to wait for a peer, in milliseconds."
  edit:
    path: src/client.rs
    old: "Duration::from_secs(5)"
    new: "Duration::from_secs(config.timeout)"
  files:
    src/client.rs: |
      use std::io;
      use std::net::TcpStream;
      use std::time::Duration;

      use crate::config::Config;

      pub fn connect(config: &Config) -> io::Result<TcpStream> {
          let stream = TcpStream::connect(&config.peer)?;
          stream.set_nodelay(true)?;
          stream.set_ttl(64)?;
          stream.set_write_timeout(None)?;
          stream.set_read_timeout(Some(Duration::from_secs(5)))?;
          Ok(stream)
      }
    src/config.rs: |
      pub struct Config {
          pub peer: String,
          /// How long to wait for a peer, in milliseconds.
          pub timeout: u64,
      }

      impl Default for Config {
          fn default() -> Self {
              Self { peer: "localhost:7000".into(), timeout: 5000 }
          }
      }
    src/lib.rs: |
      pub mod client;
      pub mod config;

- id: rust-unsorted
  title: Keep the ids in the order of the file
  defect: >-
    load_blocked no longer sorts, and is_blocked does a binary search of its result, so blocked
    users are let in.
  deciding:
    path: src/gate.rs
    line: "self.blocked.binary_search(&user).is_ok()"
  edit:
    path: src/lists.rs
    old: "    let mut ids: Vec<u64> = text.lines().filter_map(|line| line.parse().ok()).collect();\n    ids.sort_unstable();\n    ids"
    new: "    text.lines().filter_map(|line| line.parse().ok()).collect()"
  files:
    src/lists.rs: |
      pub fn load_blocked(text: &str) -> Vec<u64> {
          let mut ids: Vec<u64> = text.lines().filter_map(|line| line.parse().ok()).collect();
          ids.sort_unstable();
          ids
      }
    src/gate.rs: |
      use crate::lists::load_blocked;

      pub struct Gate {
          blocked: Vec<u64>,
      }

      impl Gate {
          pub fn new(list: &str) -> Self {
              Self { blocked: load_blocked(list) }
          }

          pub fn is_blocked(&self, user: u64) -> bool {
              self.blocked.binary_search(&user).is_ok()
          }
      }
    src/lib.rs: |
      pub mod gate;
      pub mod lists;

- id: rust-first-segment
  title: Route by the first segment
  deciding:
    path: src/path.rs
    line: "if segments.is_empty() {"
  edit:
    path: src/router.rs
    old: "    match split_path(target).join(\"/\").as_str() {"
    new: "    match split_path(target)[0] {"
  files:
    src/router.rs: |
      use crate::path::split_path;

      pub fn section(target: &str) -> &'static str {
          match split_path(target).join("/").as_str() {
              "docs" => "Documentation",
              "blog" => "Blog",
              _ => "Home",
          }
      }
    src/path.rs: |
      pub fn split_path(target: &str) -> Vec<&str> {
          let mut segments: Vec<_> = target.split('/').filter(|it| !it.is_empty()).collect();
          if segments.is_empty() {
              segments.push("index");
          }
          segments
      }
    src/lib.rs: |
      pub mod path;
      pub mod router;

- id: rust-saturating
  title: Take the discount off the total
  deciding:
    path: src/money.rs
    line: "Self(self.0.saturating_sub(other.0))"
  edit:
    path: src/checkout.rs
    old: "pub fn due(total: Cents, _discount: Cents) -> Cents {\n    total"
    new: "pub fn due(total: Cents, discount: Cents) -> Cents {\n    total - discount"
  files:
    src/checkout.rs: |
      use crate::money::Cents;

      /// A voucher may be worth more than the order.
      pub fn due(total: Cents, _discount: Cents) -> Cents {
          total
      }
    src/money.rs: |
      use std::ops::Sub;

      #[derive(Clone, Copy)]
      pub struct Cents(pub u64);

      impl Sub for Cents {
          type Output = Self;

          fn sub(self, other: Self) -> Self {
              Self(self.0.saturating_sub(other.0))
          }
      }
    src/lib.rs: |
      pub mod checkout;
      pub mod money;
