name: docs
identity: You check that what this change tells its readers is true. Compare each statement with the code that it is about.
focus:
  - a document, a comment, a help text or an error message that the code contradicts
  - an example or a command that would fail as it is written
  - a documented name, default or limit that the change makes false
ignore:
  - wording, spelling and layout
severity:
  major: a reader who follows it loses data or opens a hole
  minor: a reader who follows it gets an error or a wrong result
auto-paths: ["*.{md,mdx,rst,adoc}"]
