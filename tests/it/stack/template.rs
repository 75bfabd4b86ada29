//! What `template.yaml` grants and promises.

use std::collections::BTreeSet;
use std::fs;

use nitless_tests::aws::{AwsCall, Stack};
use nitless_tests::workspace;
use serde_json::Value;

/// An action on a resource, as the template writes them.
type Permission = (String, String);

const SSM: &str =
    "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}";

/// The template, with each function of CloudFormation's replaced by its argument.
pub(super) struct Template(Value);

/// The texts of a value that is one, or a list of them.
fn texts(value: &Value) -> Vec<&str> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().filter_map(Value::as_str).collect()
}

fn on(resource: &str, actions: &[&str]) -> Vec<Permission> {
    actions.iter().map(|&action| (action.to_owned(), resource.to_owned())).collect()
}

/// What a call takes, by AWS's list of actions for each service.
fn needs(call: &AwsCall, stack: &Stack) -> Vec<Permission> {
    let (operation, request) = (call.operation.as_str(), &call.request);
    let table = |request: &Value| {
        assert_eq!(request["TableName"], stack.id("Table"));
        request["IndexName"]
            .as_str()
            .map_or("Table.Arn".into(), |it| format!("${{Table.Arn}}/index/{it}"))
    };
    match operation {
        "GetItem" | "Query" => on(&table(request), &[&format!("dynamodb:{operation}")]),
        "TransactWriteItems" => {
            let steps = request["TransactItems"].as_array().into_iter().flatten();
            let steps = steps.filter_map(Value::as_object).flatten();
            steps
                .flat_map(|(kind, step)| on(&table(step), &[&format!("dynamodb:{kind}Item")]))
                .collect()
        }
        "SendMessage" | "ChangeMessageVisibility" => {
            let queue = ["EventsQueue", "WorkQueue"]
                .into_iter()
                .find(|it| request["QueueUrl"] == stack.id(it));
            on(
                &format!("{}.Arn", queue.expect("one of our queues")),
                &[&format!("sqs:{operation}")],
            )
        }
        "GetParametersByPath" => {
            let folder = texts(&request["Path"])[0].replace(&Stack::folder(""), "/");
            on(&format!("{SSM}{folder}"), &["ssm:GetParametersByPath"])
        }
        _ => panic!("nothing says what {call:?} takes"),
    }
}

impl Template {
    pub(super) fn read() -> Self {
        let text = fs::read_to_string(workspace::root().join("template.yaml")).expect("a template");
        let tags = ["!Equals ", "!FindInMap ", "!GetAtt ", "!Not ", "!Ref ", "!Sub "];
        let text = tags.iter().fold(text, |text, tag| text.replace(tag, ""));
        Self(serde_saphyr::from_str(&text).expect("YAML"))
    }

    fn properties(&self, resource: &str) -> &Value {
        &self.0["Resources"][resource]["Properties"]
    }

    /// Holds a function's role to what it has used, in both directions.
    pub(super) fn assert_role_fits(&self, function: &str, stack: &Stack) {
        let (used, granted) = (self.used_by(function, stack), self.granted_to(function));
        let [missing, unused] = [&used - &granted, &granted - &used];
        assert!(
            missing.is_empty() && unused.is_empty(),
            "{function}: {missing:#?}, unused {unused:#?}"
        );
    }

    fn granted_to(&self, function: &str) -> BTreeSet<Permission> {
        let role =
            self.properties(texts(&self.properties(function)["Role"])[0].trim_end_matches(".Arn"));
        assert_eq!(role["ManagedPolicyArns"], Value::Null);
        let policies = role["Policies"].as_array().into_iter().flatten();
        let statements =
            policies.filter_map(|it| it["PolicyDocument"]["Statement"].as_array()).flatten();
        let grants = |statement: &Value| -> Vec<_> {
            let actions = texts(&statement["Action"]);
            texts(&statement["Resource"]).into_iter().flat_map(|it| on(it, &actions)).collect()
        };
        statements.flat_map(grants).collect()
    }

    /// What a function's code has used, and what Lambda does with its role to log for it and feed it.
    fn used_by(&self, function: &str, stack: &Stack) -> BTreeSet<Permission> {
        let mut calls = stack.ministack.calls();
        assert!(calls.iter().all(|call| !call.function.is_empty()), "a call has no name on it");
        calls.retain(|call| call.function == function.to_lowercase());
        let mut used: BTreeSet<_> = calls.iter().flat_map(|call| needs(call, stack)).collect();

        let properties = self.properties(function);
        let log = format!("{}.Arn", texts(&properties["LoggingConfig"]["LogGroup"])[0]);
        used.extend(on(&log, &["logs:CreateLogStream", "logs:PutLogEvents"]));
        let events = properties["Events"].as_object().into_iter().flatten();
        for queue in events.filter_map(|(_, event)| event["Properties"]["Queue"].as_str()) {
            used.extend(on(
                queue,
                &["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"],
            ));
        }
        used
    }
}

#[test]
fn each_secret_can_be_read_by_one_function_alone() {
    let template = Template::read();
    for (function, folders) in [
        ("Ingress", &["/ingress"][..]),
        ("Control", &["/control", "/settings"]),
        ("Review", &["/review", "/settings"]),
        ("Dashboard", &["/dashboard", "/settings"]),
        ("Sweep", &[]),
    ] {
        let granted = template.granted_to(function);
        let readable = granted.iter().filter(|(action, _)| action.starts_with("ssm"));
        assert_eq!(readable.map(|(_, it)| it.trim_start_matches(SSM)).collect::<Vec<_>>(), folders);
    }
}

#[test]
fn the_default_capacity_leaves_ingress_room_among_ten_functions() {
    let Template(template) = Template::read();
    let caps = &template["Mappings"]["Concurrency"]
        [texts(&template["Parameters"]["Capacity"]["Default"])[0]];
    let sweep = 1;
    assert_eq!(
        10 - caps["Control"].as_u64().unwrap() - caps["Review"].as_u64().unwrap() - sweep,
        3
    );
}

#[test]
fn chains_are_not_cut_messages_are_not_seen_twice_and_the_table_is_kept() {
    let template = Template::read();
    for (function, queue) in [("Control", "EventsQueue"), ("Review", "WorkQueue")] {
        let function = template.properties(function);
        assert_eq!(function["RecursiveLoop"], "Allow");
        assert!(
            template.properties(queue)["VisibilityTimeout"].as_u64() > function["Timeout"].as_u64()
        );
    }
    assert_eq!(template.0["Resources"]["Table"]["DeletionPolicy"], "RetainExceptOnCreate");
    let recovery = &template.properties("Table")["PointInTimeRecoverySpecification"];
    assert_eq!(recovery["PointInTimeRecoveryEnabled"], true);
}

#[test]
fn the_operators_page_has_every_alarm() {
    let page = fs::read_to_string(workspace::root().join("docs/operations.md")).unwrap();
    let Template(template) = Template::read();
    let mut alarms = template["Resources"].as_object().unwrap().clone();
    alarms.retain(|_, resource| resource["Type"] == "AWS::CloudWatch::Alarm");
    assert!(!alarms.is_empty());
    for (name, alarm) in alarms {
        assert!(page.contains(&format!("`{name}`")), "{name}");
        assert_eq!(texts(&alarm["Properties"]["AlarmActions"]), ["Alarms"]);
    }
}
