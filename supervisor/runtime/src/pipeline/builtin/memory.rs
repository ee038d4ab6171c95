//! `save_memory`. What is saved reaches later prompts, so a worker cannot save at will.

use ganger_context::memory::{self, Scope};
use ganger_protocol::settings::Settings;
use ganger_store::StoreError;

use super::Args;
use crate::pipeline::{Effect, Kit, Pipeline};

/// For one run, by `auto-memory`.
const MAX_PROPOSED: usize = 3;

impl Kit {
    /// Unasked for, saving needs an approval. `None` if there can be none.
    pub(super) fn effect_of_saving(&self, settings: &Settings, words: &str) -> Option<Effect> {
        if memory::is_requested(words) || settings.auto_memory() {
            return Some(Effect::Confined);
        }
        self.attended.then_some(Effect::Outside)
    }

    /// For when the run has been verified.
    pub(crate) fn keep_proposed_facts(&self, run: &str) -> Result<(), StoreError> {
        let facts = std::mem::take(&mut *self.proposed.lock());
        facts.iter().try_for_each(|fact| self.memory().save(fact, Scope::Project, run).map(drop))
    }
}

impl Pipeline<'_> {
    pub(super) fn save_memory(&self, args: Args) -> Result<String, String> {
        let attempt = self.attempt;
        let fact = memory::wording(args.text("fact")?, &self.kit.secrets)?;
        if attempt.settings.auto_memory() && !memory::is_requested(attempt.users_words()) {
            let mut proposed = self.kit.proposed.lock();
            if proposed.len() == MAX_PROPOSED {
                return Err(format!("A run may save only {MAX_PROPOSED} facts unasked."));
            }
            proposed.push(fact);
            return Ok("It will be saved for this project if the run is verified.".into());
        }
        let scope = if args.0["global"] == true { Scope::Global } else { Scope::Project };
        let saved = self.kit.memory().save(&fact, scope, attempt.site.dir.id());
        saved.map(|id| format!("Saved as fact {id}.")).map_err(|why| why.to_string())
    }
}
