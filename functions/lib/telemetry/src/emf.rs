//! Metrics as log lines in CloudWatch's embedded metric format.
//!
//! Each combination of a name and dimensions is billed as a metric of its own, so the repository is
//! a field that can be searched and no dimension.

use std::io::{self, Write};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Call, Measure, Sink};

/// Writes to standard output, which Lambda hands to CloudWatch.
pub struct CloudWatch {
    /// The dimension that tells one deployment's metrics from another's.
    pub stack: String,
}

/// A metric's name, unit and value, and its dimension besides the stack.
type Metric<'a> = (&'static str, &'static str, Value, Option<(&'static str, &'a str)>);

impl Sink for CloudWatch {
    fn record(&self, measure: Measure<'_>) {
        // There is nowhere left to report a failure of the log.
        let _ = writeln!(io::stdout(), "{}", self.line(measure, Timestamp::now()));
    }
}

impl CloudWatch {
    fn line(&self, measure: Measure<'_>, now: Timestamp) -> Value {
        let (repository, metrics) = metrics(measure);
        let mut line = json!({"Stack": self.stack, "repository": repository});
        let mut directives = Vec::new();
        for (name, unit, value, dimension) in metrics {
            line[name] = value;
            let mut dimensions = vec!["Stack"];
            if let Some((name, value)) = dimension {
                line[name] = value.into();
                dimensions.push(name);
            }
            directives.push(json!({
                "Namespace": "Nitless",
                "Dimensions": [dimensions],
                "Metrics": [{"Name": name, "Unit": unit}],
            }));
        }
        line["_aws"] = json!({"Timestamp": now.as_millisecond(), "CloudWatchMetrics": directives});
        line
    }
}

fn metrics(measure: Measure<'_>) -> (Option<&str>, Vec<Metric<'_>>) {
    match measure {
        Measure::Review { repository, outcome, latency } => {
            let count = ("Reviews", "Count", 1.into(), Some(("Outcome", outcome)));
            let latency = ("ReviewLatency", "Seconds", latency.as_secs_f64().into(), None);
            (Some(repository), vec![count, latency])
        }
        Measure::Skip { repository, reason } => {
            (Some(repository), vec![("Skips", "Count", 1.into(), Some(("Reason", reason)))])
        }
        Measure::Call(Call {
            repository,
            input_tokens,
            output_tokens,
            cost_usd,
            is_estimated,
            ..
        }) => {
            let mut metrics = vec![
                ("InputTokens", "Count", input_tokens.into(), None),
                ("OutputTokens", "Count", output_tokens.into(), None),
            ];
            metrics.extend(cost_usd.map(|cost| ("CostUsd", "None", cost.into(), None)));
            let guessed = cost_usd.filter(|_| is_estimated);
            metrics.extend(guessed.map(|cost| ("EstimatedCostUsd", "None", cost.into(), None)));
            (Some(repository), metrics)
        }
        Measure::Overdue(count) => (None, vec![("Overdue", "Count", count.into(), None)]),
        Measure::BudgetUsed(share) => (None, vec![("BudgetUsed", "Percent", share.into(), None)]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_holds_each_metric_and_dimension_that_it_declares() {
        let skip = Measure::Skip { repository: "acme/shop", reason: "draft" };
        let line = CloudWatch { stack: "prod".into() }.line(skip, Timestamp::UNIX_EPOCH);
        let expected = json!({
            "Stack": "prod", "Reason": "draft", "Skips": 1, "repository": "acme/shop",
            "_aws": {"Timestamp": 0, "CloudWatchMetrics": [{
                "Namespace": "Nitless",
                "Dimensions": [["Stack", "Reason"]],
                "Metrics": [{"Name": "Skips", "Unit": "Count"}],
            }]},
        });
        assert_eq!(line, expected);
    }

    #[test]
    fn only_an_estimated_cost_has_a_second_metric() {
        for (is_estimated, expected) in [(true, json!(0.5)), (false, json!(null))] {
            let call = Measure::Call(Call {
                repository: "acme/shop",
                stage: "review",
                provider: "openai",
                model: "gpt",
                duration: std::time::Duration::ZERO,
                input_tokens: 1,
                output_tokens: 1,
                cost_usd: Some(0.5),
                is_estimated,
                error: None,
            });
            let line = CloudWatch { stack: "prod".into() }.line(call, Timestamp::UNIX_EPOCH);
            assert_eq!((&line["CostUsd"], &line["EstimatedCostUsd"]), (&json!(0.5), &expected));
        }
    }
}
