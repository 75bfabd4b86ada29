//! Metrics as log lines in CloudWatch's embedded metric format.
//!
//! Each combination of a name and dimensions is billed as a separate metric. So the repository is a field that can be
//! searched, and not a dimension.

use std::io::{self, Write};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Measurement, Sink};

/// A [`Sink`] that writes metrics to standard output, which Lambda sends to CloudWatch.
pub struct CloudWatch {
    /// The AWS stack's name. As a CloudWatch dimension, it tells one deployment's metrics from another's.
    pub stack: String,
}

struct Metric<'a> {
    name: &'static str,
    unit: &'static str,
    value: Value,
    /// The name and value of the metric's second CloudWatch dimension. The first is the AWS stack's name.
    dimension: Option<(&'static str, &'a str)>,
}

fn metric<'a>(name: &'static str, unit: &'static str, value: impl Into<Value>) -> Metric<'a> {
    Metric { name, unit, value: value.into(), dimension: None }
}

impl Sink for CloudWatch {
    fn record(&self, measurement: Measurement<'_>) {
        // There is nowhere left to report a failure of the log.
        let _ = writeln!(io::stdout(), "{}", self.line(measurement, Timestamp::now()));
    }
}

impl CloudWatch {
    fn line(&self, measurement: Measurement<'_>, now: Timestamp) -> Value {
        let (repository, metrics) = metrics(measurement);
        let mut line = json!({"Stack": self.stack, "repository": repository});
        let mut directives = Vec::new();
        for Metric { name, unit, value, dimension } in metrics {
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

/// Converts a measurement into CloudWatch metrics. Also returns the repository that it is about, if any.
fn metrics(measurement: Measurement<'_>) -> (Option<&str>, Vec<Metric<'_>>) {
    let count_by =
        |name, dimension| Metric { dimension: Some(dimension), ..metric(name, "Count", 1) };
    match measurement {
        Measurement::Review { repository, outcome, latency } => {
            let latency = metric("ReviewLatency", "Seconds", latency.as_secs_f64());
            (Some(repository), vec![count_by("Reviews", ("Outcome", outcome)), latency])
        }
        Measurement::Skip { repository, reason } => {
            (Some(repository), vec![count_by("Skips", ("Reason", reason))])
        }
        Measurement::Call(call) => {
            let mut metrics = vec![
                metric("InputTokens", "Count", call.input_tokens),
                metric("OutputTokens", "Count", call.output_tokens),
            ];
            if let Some(cost) = call.cost_usd {
                metrics.push(metric("CostUsd", "None", cost));
                if call.is_estimated {
                    metrics.push(metric("EstimatedCostUsd", "None", cost));
                }
            }
            (Some(call.repository), metrics)
        }
        Measurement::Overdue(count) => (None, vec![metric("Overdue", "Count", count)]),
        Measurement::BudgetUsed(share) => (None, vec![metric("BudgetUsed", "Percent", share)]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Call;

    #[test]
    fn a_line_holds_each_metric_and_dimension_that_it_declares() {
        let skip = Measurement::Skip { repository: "acme/shop", reason: "draft" };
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
            let call = Measurement::Call(Call {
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
