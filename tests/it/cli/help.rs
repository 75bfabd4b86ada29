//! The help texts, kept as snapshots so that each change of wording is read.

use super::*;

#[tokio::test]
async fn the_help_says_what_each_command_and_each_flag_of_review_does() {
    let user = Nitless::default();
    let [commands, review] = [user.run(&["-h"]).await, user.run(&["review", "-h"]).await];
    insta::assert_snapshot!(format!("{}\n{}", commands.stdout, review.stdout));
}
