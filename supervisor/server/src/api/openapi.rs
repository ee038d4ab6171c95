//! Routes that describe themselves.

use std::sync::Arc;

use axum::Router;
use axum::handler::Handler;
use axum::routing::{self, MethodRouter};
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::Api;
use crate::schema_of;

const EVENT_SCHEMA: &str = include_str!("../../../../docs/schemas/event.json");

pub(super) struct Route {
    method: &'static str,
    path: &'static str,
    handler: MethodRouter<Arc<Api>>,
    operation: Value,
    status: u16,
    content: Value,
}

impl Route {
    pub(super) fn get<T: 'static>(
        path: &'static str,
        handler: impl Handler<T, Arc<Api>>,
        summary: &str,
    ) -> Self {
        Self::new("get", path, routing::get(handler), summary)
    }

    pub(super) fn post<T: 'static>(
        path: &'static str,
        handler: impl Handler<T, Arc<Api>>,
        summary: &str,
    ) -> Self {
        Self::new("post", path, routing::post(handler), summary)
    }

    fn new(
        method: &'static str,
        path: &'static str,
        handler: MethodRouter<Arc<Api>>,
        summary: &str,
    ) -> Self {
        let id =
            json!({"name": "id", "in": "path", "required": true, "schema": {"type": "string"}});
        let parameters = Vec::from_iter(path.contains("{id}").then_some(id));
        let operation = json!({"summary": summary, "parameters": parameters});
        let content = json!({"application/json": {}});
        Self { method, path, handler, operation, status: 200, content }
    }

    pub(super) fn body<T: JsonSchema>(mut self) -> Self {
        let content = json!({"application/json": {"schema": schema_of::<T>()}});
        self.operation["requestBody"] = json!({"required": true, "content": content});
        self
    }

    pub(super) fn query<T: JsonSchema>(mut self) -> Self {
        let schema = schema_of::<T>();
        let fields = schema["properties"].as_object().into_iter().flatten();
        let parameter = |(name, schema)| json!({"name": name, "in": "query", "schema": schema});
        if let Value::Array(parameters) = &mut self.operation["parameters"] {
            parameters.extend(fields.map(parameter));
        }
        self
    }

    pub(super) fn answers(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub(super) fn events(self) -> Self {
        let list = json!({"type": "array", "items": {"$ref": "#/components/schemas/Event"}});
        let content = json!({"application/json": {"schema": list}, "text/event-stream": {}});
        Self { content, ..self }
    }

    pub(super) fn patch(self) -> Self {
        Self { content: json!({"text/x-diff": {}}), ..self }
    }

    pub(super) fn add_to(self, router: Router<Arc<Api>>) -> Router<Arc<Api>> {
        router.route(self.path, self.handler)
    }
}

pub(super) fn document(routes: &[Route]) -> Value {
    let mut paths = json!({});
    for route in routes {
        let operation = &mut paths[route.path][route.method];
        *operation = route.operation.clone();
        operation["responses"] = json!({
            route.status.to_string(): {"description": "Done", "content": route.content},
            "default": {"description": "A refusal, with its cause in `error`"},
        });
    }
    let event = EVENT_SCHEMA.replace("#/$defs/", "#/components/schemas/Event/$defs/");
    json!({
        "openapi": "3.1.0",
        "info": {"title": "ganger", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"key": []}, {"bearer": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {
                "key": {"type": "apiKey", "in": "header", "name": "x-api-key"},
                "bearer": {"type": "http", "scheme": "bearer"},
            },
            "schemas": {"Event": event.parse::<Value>().expect("a test generates it")},
        },
    })
}
