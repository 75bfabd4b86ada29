//! The verifier's answer about some candidates.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::EnumString;

use super::{Answer, Fields, MAX_PROSE, MAX_TITLE};
use crate::report::{Confidence, Risk};

/// The verifier's answer about some candidates.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct VerifyAnswer {
    verdicts: Vec<CandidateVerdict>,
}

/// The verifier's verdict on one candidate.
#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CandidateVerdict {
    /// The candidate's number in the prompt, counted from 1.
    id: u32,
    pub(crate) reason: String,
    #[schemars(rename = "verdict")]
    pub(crate) decision: Decision,
    pub(crate) risk: Option<Risk>,
    pub(crate) confidence: Option<Confidence>,
    pub(crate) fix_is_sound: Option<bool>,
    /// The id of an earlier finding, a comment or a suppression that is about the same defect.
    pub(crate) covered_by: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Decision {
    Confirmed,
    Downgraded,
    Rejected,
}

impl VerifyAnswer {
    /// The verifying model's decision on the finding at `index` (from 0) in the prompt. `None` if it gave none or
    /// conflicting ones, or used the id 0: the prompt counts from 1, so all its ids may then be off by one.
    pub(crate) fn verdict_on(&self, index: usize) -> Option<&CandidateVerdict> {
        let mut own = self.verdicts.iter().filter(|verdict| verdict.id as usize == index + 1);
        let first = own.next()?;
        let is_valid = own.all(|verdict| verdict.decision == first.decision)
            && self.verdicts.iter().all(|verdict| verdict.id > 0);
        is_valid.then_some(first)
    }
}

impl Answer for VerifyAnswer {
    const KEY: &'static str = "verdicts";

    fn read(fields: &Fields<'_>) -> Option<Self> {
        let read = |item: &Fields<'_>| {
            Some(CandidateVerdict {
                id: item.number("id")?,
                reason: item.text("reason", MAX_PROSE).unwrap_or_default(),
                decision: item.word("verdict")?,
                risk: item.word("risk"),
                confidence: item.word("confidence"),
                fix_is_sound: item.object["fix_is_sound"].as_bool(),
                covered_by: item.text("covered_by", MAX_TITLE),
            })
        };
        Some(Self { verdicts: fields.list(Self::KEY)?.iter().filter_map(read).collect() })
    }

    fn is_empty(&self) -> bool {
        self.verdicts.is_empty()
    }

    fn merge(&mut self, later: Self) {
        self.verdicts.retain(|draft| later.verdicts.iter().all(|verdict| verdict.id != draft.id));
        self.verdicts.extend(later.verdicts);
    }
}
