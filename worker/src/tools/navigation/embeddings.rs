//! How alike texts are in meaning. The supervisor calls the model, and each text is sent once.

use std::collections::HashMap;

use ganger_protocol::link::{FromWorker, ToWorker};

use crate::link;
use crate::tools::{Failure, fail};

const TEXTS_AT_ONCE: usize = 64;
/// Within the 512 tokens that small models take.
const TEXT_BYTES: usize = 1200;
const MAX_KEPT: usize = 4096;

#[derive(Default)]
pub(super) struct Embeddings(HashMap<String, Vec<f32>>);

impl Embeddings {
    /// The cosine between `query` and each of `texts`.
    pub(super) fn likeness(
        &mut self,
        query: &str,
        mut texts: Vec<String>,
    ) -> Result<Vec<f32>, Failure> {
        texts.insert(0, query.to_owned());
        texts.iter_mut().for_each(|text| text.truncate(text.floor_char_boundary(TEXT_BYTES)));
        if self.0.len() > MAX_KEPT {
            self.0.clear();
        }
        let new = Vec::from_iter(texts.iter().filter(|text| !self.0.contains_key(*text)).cloned());
        new.chunks(TEXTS_AT_ONCE).try_for_each(|batch| self.embed(batch))?;
        Ok(texts[1..].iter().map(|text| cosine(&self.0[&texts[0]], &self.0[text])).collect())
    }

    fn embed(&mut self, texts: &[String]) -> Result<(), Failure> {
        let answer = link::ask(&FromWorker::Embed { texts: texts.to_vec() })?;
        let Some(ToWorker::Embedded { vectors }) = answer else {
            return fail("the task was stopped");
        };
        self.0.extend(texts.iter().cloned().zip(vectors.or_else(fail)?));
        Ok(())
    }
}

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f32>();
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt().max(f32::MIN_POSITIVE)
}
