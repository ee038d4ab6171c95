//! Images in a conversation.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Model;
use crate::call::StandIn;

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
    pub stand_in: StandIn,
}

/// A part of a user message.
pub(crate) enum Block<'a> {
    Text(String),
    Image(&'a Shown),
}

impl Shown {
    pub(super) fn new(image: Image) -> Self {
        Self { stand_in: StandIn::new(image.data.clone()), image }
    }

    pub(crate) fn url(&self) -> String {
        format!("data:{};base64,{}", self.image.media_type, self.stand_in.text)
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
