//! What `template.yaml` grants and promises.

use std::collections::BTreeSet;
use std::fs;

use nitless_tests::aws::role::{Access, Grant, Role, TABLE};
use nitless_tests::aws::template::{TEMPLATE, properties, texts};
use nitless_tests::aws::{AwsCall, Stack};
use nitless_tests::workspace;
use serde_json::Value;

const SSM: &str =
    "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${AWS::StackName}";

fn require(role: &Role, resource: &str, actions: &[&str]) {
    for action in actions {
        role.require(&Access { action, resource, ..Access::default() });
    }
}

/// Checks that a role allows a request to the table, or one step of a transaction.
fn require_on_table(role: &Role, action: &str, request: &Value, stack: &Stack) {
    assert_eq!(request["TableName"], stack.id("Table"));
    let index = request["IndexName"].as_str().map(|it| format!("${{Table.Arn}}/index/{it}"));
    let item = &request["Item"];
    let keys = [&item["pk"], &request["Key"]["pk"], &request["ExpressionAttributeValues"][":pk"]];
    let attributes: Vec<_> = item.as_object().into_iter().flatten().map(|it| &**it.0).collect();
    role.require(&Access {
        action: &format!("dynamodb:{action}"),
        resource: index.as_deref().unwrap_or(TABLE),
        partition: keys.into_iter().find_map(|key| key["S"].as_str()),
        attributes: &attributes,
    });
}

/// Checks that a role allows the actions that a call needs, by AWS's list of actions for each service.
fn require_call(role: &Role, call: &AwsCall, stack: &Stack) {
    let (operation, request) = (call.operation.as_str(), &call.request);
    match operation {
        "GetItem" | "Query" => require_on_table(role, operation, request, stack),
        "TransactWriteItems" => {
            let steps = request["TransactItems"].as_array().into_iter().flatten();
            for (kind, step) in steps.filter_map(Value::as_object).flatten() {
                require_on_table(role, &format!("{kind}Item"), step, stack);
            }
        }
        "SendMessage" | "ChangeMessageVisibility" => {
            let mut queues = ["EventsQueue", "WorkQueue"].into_iter();
            let queue = queues.find(|it| request["QueueUrl"] == stack.id(it)).expect("our queue");
            require(role, &format!("{queue}.Arn"), &[&format!("sqs:{operation}")]);
        }
        "GetParametersByPath" => {
            let folder = texts(&request["Path"])[0].replace(&Stack::folder(""), "/");
            require(role, &format!("{SSM}{folder}"), &["ssm:GetParametersByPath"]);
        }
        _ => panic!("nothing says what {call:?} takes"),
    }
}

/// Asserts that a function's role allows every call that it has made, and that the function and Lambda
/// have used each grant that only a stack can use. `scenarios::roles` uses the others.
pub(super) fn assert_role_fits(function: &'static str, stack: &Stack) {
    let (role, calls) = (Role::of(function), stack.ministack.calls());
    assert!(calls.iter().all(|call| !call.function.is_empty()), "a call has no name on it");
    for call in calls.iter().filter(|call| call.function == function.to_lowercase()) {
        require_call(&role, call, stack);
    }
    // Lambda uses the role to log for the function, and to feed it.
    let log = format!("{}.Arn", texts(&properties(function)["LoggingConfig"]["LogGroup"])[0]);
    require(&role, &log, &["logs:CreateLogStream", "logs:PutLogEvents"]);
    let events = properties(function)["Events"].as_object().into_iter().flatten();
    for queue in events.filter_map(|(_, event)| event["Properties"]["Queue"].as_str()) {
        require(
            &role,
            queue,
            &["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"],
        );
    }
    role.assert_all_used(|grant| !grant.is_for_the_bot());
}

/// The kinds are those that Converse's `modelId` takes, by botocore's model of Bedrock Runtime. A stored
/// prompt is left out, since it allows no system prompt, and a custom model is called through another kind.
#[test]
fn review_may_call_exactly_the_kinds_of_model_that_converse_takes() {
    let in_account = |kind| format!("bedrock:*:${{AWS::AccountId}}:{kind}");
    let profiles = ["inference-profile/*", "application-inference-profile/*"].map(in_account);
    let others = [
        "provisioned-model/*",
        "custom-model-deployment/*",
        "imported-model/*",
        "default-prompt-router/*",
        "prompt-router/*",
        "marketplace/model-endpoint/all-access",
        "project/default",
    ];
    let models =
        [&profiles[..], &others.map(in_account), &["bedrock:*::foundation-model/*".into()]];
    let endpoints = ["sagemaker:*:${AWS::AccountId}:endpoint/*".to_owned()];
    let mut needed = BTreeSet::new();
    for (action, resources) in [
        ("bedrock:InvokeModel", &models.concat()[..]),
        ("bedrock:InvokeModelWithResponseStream", &models.concat()),
        ("bedrock:GetInferenceProfile", &profiles),
        ("sagemaker:InvokeEndpoint", &endpoints),
        ("sagemaker:InvokeEndpointWithResponseStream", &endpoints),
    ] {
        needed.extend(resources.iter().map(|it| (action, format!("arn:${{AWS::Partition}}:{it}"))));
    }
    let granted = Grant::all_in(properties("ReviewBedrockPolicy"));
    assert_eq!(needed, granted.iter().map(|it| (it.action, it.resource.to_owned())).collect());
}

#[test]
fn each_secret_can_be_read_by_one_function_alone() {
    for (function, folders) in [
        ("Ingress", &["/ingress"][..]),
        ("Control", &["/control", "/settings"]),
        ("Review", &["/review", "/settings"]),
        ("Dashboard", &["/dashboard", "/settings"]),
        ("Sweep", &[]),
    ] {
        let granted = Role::of(function).grants;
        let readable = granted.iter().filter(|grant| grant.action.starts_with("ssm"));
        let readable: Vec<_> = readable.map(|it| it.resource.trim_start_matches(SSM)).collect();
        assert_eq!(readable, folders);
    }
}

#[test]
fn the_default_capacity_leaves_ingress_room_among_ten_functions() {
    let caps = &TEMPLATE["Mappings"]["Concurrency"]
        [texts(&TEMPLATE["Parameters"]["Capacity"]["Default"])[0]];
    let sweep = 1;
    assert_eq!(
        10 - caps["Control"].as_u64().unwrap() - caps["Review"].as_u64().unwrap() - sweep,
        3
    );
}

/// Lambda does not cut a chain of messages, a message stays hidden while it is handled, and the table is kept.
#[test]
fn the_template_guards_against_losing_or_repeating_work() {
    for (function, queue) in [("Control", "EventsQueue"), ("Review", "WorkQueue")] {
        let function = properties(function);
        assert_eq!(function["RecursiveLoop"], "Allow");
        assert!(properties(queue)["VisibilityTimeout"].as_u64() > function["Timeout"].as_u64());
    }
    assert_eq!(TEMPLATE["Resources"]["Table"]["DeletionPolicy"], "RetainExceptOnCreate");
    let recovery = &properties("Table")["PointInTimeRecoverySpecification"];
    assert_eq!(recovery["PointInTimeRecoveryEnabled"], true);
}

#[test]
fn the_operators_page_has_every_alarm() {
    let page = fs::read_to_string(workspace::root().join("docs/operations.md")).unwrap();
    let mut alarms = TEMPLATE["Resources"].as_object().unwrap().clone();
    alarms.retain(|_, resource| resource["Type"] == "AWS::CloudWatch::Alarm");
    assert!(!alarms.is_empty());
    for (name, alarm) in alarms {
        assert!(page.contains(&format!("`{name}`")), "{name}");
        assert_eq!(texts(&alarm["Properties"]["AlarmActions"]), ["Alarms"]);
    }
}
