//! An embeddings endpoint on loopback. It bills one token for each text.

use std::io::BufReader;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::http;
use crate::decoy::Listener;

pub struct Embedder {
    listener: Listener,
    batches: Arc<Mutex<Vec<Vec<String>>>>,
}

impl Embedder {
    pub fn start(embed: fn(&str) -> Vec<f32>) -> Self {
        let batches = Arc::<Mutex<Vec<_>>>::default();
        let log = Arc::clone(&batches);
        let listener = Listener::start(move |stream| {
            let mut reader = BufReader::new(&stream);
            while let Ok(request) = http::read(&mut reader) {
                assert_eq!(request.path, "/v1/embeddings");
                let mut body: Value = serde_json::from_slice(&request.body).unwrap();
                let texts: Vec<String> = serde_json::from_value(body["input"].take()).unwrap();
                let item = |(index, text): (usize, &String)| json!({"index": index, "embedding": embed(text)});
                // Only `index` says which text a vector is for.
                let data = Vec::from_iter(texts.iter().enumerate().rev().map(item));
                let answer = json!({"data": data, "usage": {"prompt_tokens": texts.len()}});
                log.lock().unwrap().push(texts);
                http::Response::json(200, vec![answer.to_string().into()]).send(&stream).ok();
            }
        });
        Self { listener, batches }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.listener.port)
    }

    /// The texts of each request so far.
    pub fn batches(&self) -> Vec<Vec<String>> {
        self.batches.lock().unwrap().clone()
    }
}
