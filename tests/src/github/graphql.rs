//! Checks a GraphQL request against GitHub's published schema, and answers the fields that it selects.
//! As on GitHub, an error comes with status 200.

mod objects;

use std::cell::RefCell;
use std::fs;
use std::sync::LazyLock;

use apollo_compiler::request::coerce_variable_values;
use apollo_compiler::resolvers::Execution;
use apollo_compiler::response::JsonMap;
use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, Schema};
use serde_json::json;

use self::objects::{Context, Object};
use super::http::{Answer, Call, Reply};
use super::world::World;
use crate::workspace;

/// The schema, loaded once for each process.
pub(super) fn schema() -> &'static Valid<Schema> {
    static LOADED: LazyLock<Valid<Schema>> = LazyLock::new(|| {
        let file = workspace::tool("octokit/graphql-schema/schema.graphql");
        let text = fs::read_to_string(&file).expect("the schema is readable");
        // GitHub serves this schema, whether or not it follows every rule of the specification.
        Valid::assume_valid(Schema::parse(text, file).expect("the schema is GraphQL"))
    });
    &LOADED
}

/// A request that conforms to the schema.
pub(super) struct Request {
    document: Valid<ExecutableDocument>,
    variables: Valid<JsonMap>,
}

impl Request {
    pub(super) fn parse(call: &Call) -> Result<Self, String> {
        let document =
            ExecutableDocument::parse_and_validate(schema(), call.text("query"), "query")
                .map_err(|invalid| invalid.errors.to_string())?;
        let given: Option<JsonMap> =
            serde_json::from_value(call.body["variables"].clone()).map_err(|it| it.to_string())?;
        let variables = (document.operations.get(None))
            .and_then(|it| coerce_variable_values(schema(), it, &given.unwrap_or_default()))
            .map_err(|error| error.message().to_string())?;
        Ok(Self { document, variables })
    }
}

impl World {
    pub(super) fn is_graphql(&self, call: &Call) -> bool {
        let path = if self.site.prefix.is_empty() { "/graphql" } else { "/api/graphql" };
        call.method == "POST" && call.url.path() == path
    }

    pub(super) fn graphql(&mut self, call: &Call) -> Answer {
        let Request { document, variables } =
            Request::parse(call).expect("the request was checked when it arrived");
        let is_mutation = document.operations.iter().any(|it| it.is_mutation());
        let context = Context { grant: self.grant(call)?, world: RefCell::new(self) };
        let root = Object::root(&context, if is_mutation { "Mutation" } else { "Query" });
        let response = Execution::new(schema(), &document)
            .coerced_variable_values(&variables)
            .execute_sync(&root)
            .expect("the request has one operation");
        let mut answer = json!({"data": response.data});
        let mut errors = Vec::new();
        for error in response.errors {
            let text = error.message.trim_start_matches("resolver error: ");
            if let Some((kind @ ("FORBIDDEN" | "NOT_FOUND"), message)) = text.split_once(": ") {
                errors.push(json!({"type": kind, "path": error.path, "message": message}));
            } else {
                context.world.borrow_mut().violations.push(format!("GraphQL: {text}"));
                errors.push(json!({"path": error.path, "message": text}));
            }
        }
        if !errors.is_empty() {
            answer["errors"] = errors.into();
        }
        Ok(Reply::json(200, answer))
    }
}
