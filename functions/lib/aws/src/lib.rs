//! DynamoDB, SQS and SSM adapters, the start that every Lambda function shares, and the stack as its
//! operator sees it.

mod dynamo;
mod function;
mod live;
mod sqs;
mod ssm;
mod stack;

pub use dynamo::DynamoStore;
pub use function::{Function, start};
pub use live::Live;
pub use sqs::{Inbox, SqsQueue};
pub use ssm::Parameter;
pub use stack::{MAX_PARAMETER_BYTES, Parts, Stack};
