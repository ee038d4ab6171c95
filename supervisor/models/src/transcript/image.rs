//! Images in a conversation. Requests are measured in bytes, and an image's say little of its
//! tokens, so a request holds a stand-in of the right weight until the moment that it is sent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Model;

/// What a full-sized image costs at the usual providers, at three bytes a token.
const STAND_IN_BYTES: usize = 4800;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// All that a model without vision is told.
    pub description: String,
    pub media_type: String,
    /// In Base64.
    pub data: Arc<str>,
}

#[derive(Debug, Clone)]
pub(crate) struct Shown {
    pub image: Image,
    /// No text can guess it.
    pub stand_in: String,
}

/// A part of a user message.
pub(crate) enum Block<'a> {
    Text(String),
    Image(&'a Shown),
}

impl Shown {
    pub(super) fn new(image: Image) -> Self {
        Self { image, stand_in: format!("{:0STAND_IN_BYTES$x}", fastrand::u128(..)) }
    }

    pub(crate) fn url(&self) -> String {
        format!("data:{};base64,{}", self.image.media_type, self.stand_in)
    }

    pub(super) fn blocks(&self, model: &Model) -> Vec<Block<'_>> {
        let description = &self.image.description;
        match model.images() {
            true => vec![Block::Text(format!("This is {description}:")), Block::Image(self)],
            false => vec![Block::Text(format!("You cannot see images, so not {description}."))],
        }
    }
}

impl Block<'_> {
    pub(crate) fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}
