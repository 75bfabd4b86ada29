//! Adapters for DynamoDB, SQS and SSM, every Lambda's start-up code, and the CLI's access to a deployed stack.

mod dynamo;
mod function;
mod reload;
mod sqs;
mod ssm;
mod stack;

pub use dynamo::DynamoStore;
pub use function::{Function, start};
pub use reload::ReloadingHandler;
pub use sqs::{SqsQueue, SqsReceiver};
pub use ssm::Parameter;
pub use stack::{MAX_PARAMETER_BYTES, Stack, StackResources};
