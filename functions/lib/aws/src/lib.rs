//! DynamoDB, SQS and SSM adapters, and the start that every Lambda function shares.

mod dynamo;
mod function;
mod live;
mod sqs;
mod ssm;

pub use dynamo::DynamoStore;
pub use function::{Function, start};
pub use live::Live;
pub use sqs::{Inbox, SqsQueue};
