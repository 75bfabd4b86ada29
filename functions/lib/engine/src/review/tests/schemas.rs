//! The schemas that the model gets for its answers and its tools.

use nitless_core::model::Tool;

use super::*;
use crate::answer::{Answer, ReviewAnswer, VerifyAnswer, schema};
use crate::review::overview::OverviewAnswer;
use crate::review::rewrite::RewriteAnswer;
use crate::review::summary::SummaryAnswer;
use crate::tasks::{edits, judge, probe, prose, reply, test_files};

fn check<A: Answer>(name: &str) {
    let schema: Value = serde_json::from_str(schema::of::<A>()).unwrap();
    insta::assert_snapshot!(name, format!("{schema:#}"));
}

#[test]
fn each_schema_matches_its_snapshot() {
    check::<ReviewAnswer>("review");
    check::<VerifyAnswer>("verify");
    check::<SummaryAnswer>("summary");
    check::<RewriteAnswer>("rewrite");
    check::<OverviewAnswer>("overview");
    check::<reply::ReplyAnswer>("reply");
    check::<probe::ProbeAnswer>("probe");
    check::<judge::JudgeAnswer>("judge");
    check::<judge::grade::GradeAnswer>("grade");
    check::<prose::Description>("describe");
    check::<prose::TextEntry>("changelog");
    check::<edits::SuggestionsAnswer>("suggestions");
    check::<test_files::TestFilesAnswer>("test-files");
    insta::assert_snapshot!("tools", Tool::declarations());
}

#[test]
fn the_shared_schema_has_the_fields_of_a_review_and_then_of_a_verification() {
    let both: Value = serde_json::from_str(&schema::REVIEW_AND_VERIFY).unwrap();
    let fields = ["summary", "findings", "mismatch", "previous", "files", "verdicts"];
    assert_eq!(both["required"], json!(fields));
}
