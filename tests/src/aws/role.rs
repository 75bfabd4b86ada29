//! A function's IAM role, as `template.yaml` grants it. A call that the role does not allow fails the test.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;

use super::template::{properties, texts};

/// The table and its index, as the template names them.
pub const TABLE: &str = "Table.Arn";
pub(super) const DUE_INDEX: &str = "${Table.Arn}/index/due";

/// What IAM is asked about one call, or about one item of a transaction.
#[derive(Debug, Default)]
pub struct Access<'a> {
    pub action: &'a str,
    /// The resource, as the template writes it.
    pub resource: &'a str,
    /// The value of `dynamodb:LeadingKeys`.
    pub partition: Option<&'a str>,
    /// The value of `dynamodb:Attributes`.
    pub attributes: &'a [&'a str],
}

/// One action on one resource, and on one kind of partition if its statement names any.
#[derive(Debug)]
pub struct Grant {
    pub action: &'static str,
    pub resource: &'static str,
    pub partition: Option<&'static str>,
    attributes: Option<Vec<&'static str>>,
    is_used: AtomicBool,
}

/// The role of one function. It records which grants were used.
pub struct Role {
    function: &'static str,
    pub grants: Vec<Grant>,
    has_denied: AtomicBool,
}

impl Grant {
    /// The grants of a policy's statements.
    pub fn all_in(policy: &'static Value) -> Vec<Self> {
        let mut grants = Vec::new();
        for statement in policy["PolicyDocument"]["Statement"].as_array().expect("statements") {
            assert_eq!(statement["Effect"], "Allow");
            let (mut partitions, mut attributes) = (vec![None], None);
            for (operator, keys) in statement["Condition"].as_object().into_iter().flatten() {
                for (key, values) in keys.as_object().expect("a map") {
                    match (operator.as_str(), key.as_str()) {
                        ("ForAllValues:StringLike", "dynamodb:LeadingKeys") => {
                            partitions = texts(values).into_iter().map(Some).collect();
                        }
                        ("ForAllValues:StringEquals", "dynamodb:Attributes") => {
                            attributes = Some(texts(values));
                        }
                        ("StringEquals", "aws:CalledViaLast") => {}
                        _ => panic!("the tests do not know the condition {operator} {key}"),
                    }
                }
            }
            for action in texts(&statement["Action"]) {
                for resource in texts(&statement["Resource"]) {
                    grants.extend(partitions.iter().map(|&partition| Self {
                        action,
                        resource,
                        partition,
                        attributes: attributes.clone(),
                        is_used: AtomicBool::new(false),
                    }));
                }
            }
        }
        grants
    }

    fn allows(&self, access: &Access<'_>) -> bool {
        let fits = |pattern: &str| {
            let partition = access.partition.expect("the call names a partition");
            pattern.strip_suffix('*').map_or(partition == pattern, |it| partition.starts_with(it))
        };
        let lists_all = |listed: &Vec<_>| access.attributes.iter().all(|it| listed.contains(it));
        (self.action, self.resource) == (access.action, access.resource)
            && self.partition.is_none_or(fits)
            && self.attributes.as_ref().is_none_or(lists_all)
    }

    /// Whether the bot's own logic uses this grant. Other grants are for Lambda, or for the start of a function.
    pub fn is_for_the_bot(&self) -> bool {
        self.action.starts_with("dynamodb:") || self.action == "sqs:SendMessage"
    }
}

impl Role {
    /// The role of the function with this logical id.
    pub fn of(function: &'static str) -> Self {
        let role = properties(texts(&properties(function)["Role"])[0].trim_end_matches(".Arn"));
        assert_eq!(role["ManagedPolicyArns"], Value::Null);
        let policies = role["Policies"].as_array().expect("policies");
        let grants = policies.iter().flat_map(Grant::all_in).collect();
        Self { function, grants, has_denied: AtomicBool::new(false) }
    }

    /// Notes the grant that allows a call, and panics if there is none.
    pub fn require(&self, access: &Access<'_>) {
        let Some(grant) = self.grants.iter().find(|grant| grant.allows(access)) else {
            self.has_denied.store(true, Relaxed);
            panic!("template.yaml does not allow {} this call: {access:?}", self.function);
        };
        grant.is_used.store(true, Relaxed);
    }

    /// Fails a test in which a denied call panicked on a task of its own.
    pub fn assert_nothing_was_denied(&self) {
        assert!(!self.has_denied.load(Relaxed), "{} made a call beyond its role", self.function);
    }

    /// Panics if a grant of some kind has not been used.
    pub fn assert_all_used(&self, is_of_kind: impl Fn(&Grant) -> bool) {
        let unused: Vec<_> =
            self.grants.iter().filter(|it| is_of_kind(it) && !it.is_used.load(Relaxed)).collect();
        assert!(unused.is_empty(), "{} has not used {unused:#?}", self.function);
    }
}
