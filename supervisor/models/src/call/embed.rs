//! Embeddings, on OpenAI's wire. A call is reserved, paced, retried and settled like any other.

use futures_util::TryStreamExt;
use ganger_protocol::link::Finish;
use ganger_protocol::usage::Usage;
use ganger_protocol::value::Wire;
use serde::Deserialize;
use serde_json::json;

use super::{Call, Request, blame};
use crate::Session;
use crate::fault::{Fault, FaultKind};
use crate::retry::Retries;

#[derive(Deserialize)]
struct Answer {
    data: Vec<Embedding>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Option<u64>,
}

impl Session {
    /// One vector for each text, in order.
    pub async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, Fault> {
        let mut retries = Retries::new(self, Some(Wire::Chat));
        loop {
            let model = retries.model()?;
            let json = json!({"model": model.id(), "input": texts}).to_string().into_bytes();
            let request = Request::new(model, Wire::Chat, json).for_embeddings();
            match async { Call::open(self, &request).await?.vectors(texts.len()).await }.await {
                Ok(vectors) => return Ok(vectors),
                Err(fault) => retries.recover(fault).await?,
            }
        }
    }
}

impl Call {
    async fn vectors(mut self, count: usize) -> Result<Vec<Vec<f32>>, Fault> {
        let text = self.events.try_next().await.map_err(|it| blame(&self.tab, self.sent, it))?;
        let answer = text.and_then(|text| serde_json::from_str::<Answer>(&text.data?).ok());
        let Some(Answer { mut data, usage }) = answer.filter(|it| it.data.len() == count) else {
            let fault = Fault::new(FaultKind::Rejected, "did not send an embedding for each text");
            return Err(blame(&self.tab, self.sent, fault));
        };
        let draft = &mut self.tab.draft;
        let counted = usage.and_then(|usage| usage.prompt_tokens);
        draft.prompt = counted.map(|input| Usage { input, ..Usage::default() });
        (draft.output, draft.ending) = (Some(0), Some(Ok(Finish::Complete)));
        data.sort_by_key(|item| item.index);
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}
