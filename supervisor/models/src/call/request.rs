//! A request that is ready but for its output limit, which the budget decides.

use bytes::Bytes;
use ganger_protocol::value::Wire;
use reqwest::Url;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};

use super::stand_in::{StandIn, write_with_data};
use crate::Model;
use crate::wire::{self, Keep};

/// A turn that may write less than this cannot get anything done.
const LEAST_OUTPUT: u64 = 512;

#[derive(Clone)]
pub(crate) struct Request {
    pub model: Model,
    pub wire: Wire,
    /// A JSON object with at least one field.
    pub json: Bytes,
    /// The output limit that it would like, and the lowest that is of use.
    pub most: u64,
    pub least: u64,
    /// Tokens that its size does not show, such as those of a well compressed document.
    pub hidden_tokens: u64,
    /// Those in `json`, in its order.
    pub images: Vec<StandIn>,
    pub streams: bool,
    pub embeds: bool,
    pub keep: Keep,
    pub headers: HeaderMap,
}

impl Request {
    pub(crate) fn new(model: &Model, wire: Wire, json: Vec<u8>) -> Self {
        Self {
            model: model.clone(),
            wire,
            json: json.into(),
            most: model.output_limit(),
            least: LEAST_OUTPUT,
            hidden_tokens: 0,
            images: Vec::new(),
            streams: true,
            embeds: false,
            keep: Keep::Content,
            headers: HeaderMap::new(),
        }
    }

    pub(crate) fn with_output(self, most: u64) -> Self {
        Self { most, ..self }
    }

    pub(super) fn for_embeddings(self) -> Self {
        Self { embeds: true, streams: false, most: 0, least: 0, ..self }
    }

    pub(super) fn url(&self) -> Url {
        let mut url = self.model.url(self.wire).clone();
        if self.embeds {
            url.set_path(&url.path().replace(wire::path(self.wire), "/embeddings"));
        }
        url
    }

    pub(super) fn body(&self, output: u64) -> Vec<u8> {
        if self.embeds {
            return self.json.to_vec();
        }
        let limit = wire::limit_fields(&self.model, self.wire, output);
        let mut body = format!("{{{limit},").into_bytes();
        write_with_data(&mut body, &self.json[1..], &self.images);
        body
    }

    pub(super) fn all_headers(&self) -> HeaderMap {
        let mut headers = self.headers.clone();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let mut add_secret = |name, text: &str| {
            if let Ok(mut value) = HeaderValue::from_str(text) {
                value.set_sensitive(true);
                headers.insert(name, value);
            }
        };
        if let Some(key) = self.model.key() {
            if self.wire == Wire::Messages {
                add_secret("x-api-key", key);
            }
            // Others who offer Anthropic's wire often read only their usual header.
            if self.wire != Wire::Messages || self.model.provider() != "anthropic" {
                add_secret("authorization", &format!("Bearer {key}"));
            }
        }
        if self.wire == Wire::Messages {
            headers.entry("anthropic-version").or_insert(HeaderValue::from_static("2023-06-01"));
        }
        headers
    }
}
