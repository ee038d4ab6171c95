//! The settings that describe the first model's provider. An endpoint that was given for one
//! provider must not get another's key.

use super::Settings;

/// The `PROVIDER` of `PROVIDER/ID`, in lower case.
pub fn provider_of(model: &str) -> String {
    model.trim().split('/').next().unwrap_or_default().to_lowercase()
}

impl Settings {
    pub fn provider(&self) -> Option<String> {
        self.model.as_ref()?.0.first().map(|model| provider_of(model))
    }

    /// Forgets the provider, if this layer names another than the `chosen` one.
    pub fn keep_to_provider(&mut self, chosen: Option<&str>) {
        if self.provider().is_some_and(|own| Some(&*own) != chosen) {
            self.forget_provider();
        }
    }

    pub fn forget_provider(&mut self) {
        self.describe_provider_as(&Self::default());
    }

    pub fn describe_provider_as(&mut self, other: &Self) {
        (self.base_url, self.wire) = (other.base_url.clone(), other.wire);
        (self.context_window, self.output_limit) = (other.context_window, other.output_limit);
    }
}
