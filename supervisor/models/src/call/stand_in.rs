//! Requests are measured in bytes, and an image's say little of its tokens. So a request holds a
//! stand-in of the right weight until the moment that it is sent.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use serde_json::json;

/// The most that a provider counts for one image or page, however small its file.
pub(crate) const TOKENS_PER_IMAGE: usize = 6000;

#[derive(Debug, Clone)]
pub(crate) struct StandIn {
    /// The same whenever the image comes again, yet no other text can guess it.
    pub text: Arc<str>,
    data: Arc<str>,
}

impl StandIn {
    pub(crate) fn new(data: Arc<str>) -> Self {
        static SECRET: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Self { text: format!("{:0TOKENS_PER_IMAGE$x}", SECRET.hash_one(&data)).into(), data }
    }
}

/// Adds `json` to `body`, with the data back in place of each stand-in. They come in its order.
pub(super) fn write_with_data(body: &mut Vec<u8>, json: &[u8], stand_ins: &[StandIn]) {
    if stand_ins.is_empty() {
        return body.extend(json);
    }
    let json = String::from_utf8_lossy(json);
    let mut rest = &*json;
    for StandIn { text, data } in stand_ins {
        let Some((before, after)) = rest.split_once(&**text) else { continue };
        let quoted = json!(**data).to_string();
        body.extend(before.as_bytes());
        body.extend(&quoted.as_bytes()[1..quoted.len() - 1]);
        rest = after;
    }
    body.extend(rest.as_bytes());
}
