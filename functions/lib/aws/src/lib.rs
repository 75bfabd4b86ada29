//! DynamoDB, SQS and SSM adapters.
