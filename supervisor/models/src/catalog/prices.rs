//! What a model's tokens cost: the user's own price, or the price library's.

use std::sync::{LazyLock, Once, OnceLock};
use std::time::SystemTime;

use ganger_protocol::config::Price;
use ganger_protocol::usage::Usage;
use genai_prices::{Calculator, PriceCalculation, PriceRequest, UsageKey};

/// One provider's part of the library's table, which also has tiers, off-peak hours and windows.
pub(super) type PriceList = LazyLock<Calculator>;

pub(super) fn decode(json: &[u8]) -> Calculator {
    Calculator::from_json(json).expect("a test decodes each list")
}

/// A model's place in a price list.
#[derive(Debug)]
pub(super) struct Listing {
    list: &'static PriceList,
    id: String,
    window: OnceLock<Option<u64>>,
}

impl Listing {
    pub(super) fn new(list: &'static PriceList, id: &str) -> Self {
        // The first list is decoded while the sandbox is set up.
        static WARM: Once = Once::new();
        WARM.call_once(|| drop(std::thread::Builder::new().spawn(|| LazyLock::force(list))));
        Self { list, id: id.to_owned(), window: OnceLock::new() }
    }

    pub(super) fn cost(&self, usage: &Usage, at: SystemTime) -> Option<f64> {
        self.calculate(usage, at).map(|calculation| calculation.total_price)
    }

    pub(super) fn window(&self) -> Option<u64> {
        *self.window.get_or_init(|| {
            let found = self.calculate(&Usage::default(), SystemTime::now())?;
            let provider = self.list.providers().find(|p| p.id() == found.provider_id)?;
            provider.models().find(|model| model.id() == found.model_id)?.context_window()
        })
    }

    fn calculate(&self, usage: &Usage, at: SystemTime) -> Option<PriceCalculation> {
        let (read, written) = (usage.cache_read as f64, usage.cache_write as f64);
        let counts = genai_prices::Usage::from([
            // The library's input includes the cached tokens.
            (UsageKey::INPUT_TOKENS, usage.input as f64 + read + written),
            (UsageKey::CACHE_READ_TOKENS, read),
            (UsageKey::CACHE_WRITE_TOKENS, written),
            (UsageKey::OUTPUT_TOKENS, usage.output as f64),
        ]);
        let provider = self.list.providers().next()?.id();
        let request = PriceRequest::new(&self.id, &counts).with_provider_id(provider);
        self.list.calculate(&request.with_timestamp(at)).ok()
    }
}

/// Cached tokens with no price of their own cost as much as other input.
pub(super) fn cost_at(price: &Price, usage: &Usage) -> f64 {
    let parts = [
        (usage.input, price.input),
        (usage.output, price.output),
        (usage.cache_read, price.cache_read.unwrap_or(price.input)),
        (usage.cache_write, price.cache_write.unwrap_or(price.input)),
    ];
    parts.iter().map(|&(tokens, rate)| tokens as f64 * rate).sum::<f64>() / 1e6
}

pub(super) fn is_sound(price: &Price) -> bool {
    let rates = [Some(price.input), Some(price.output), price.cache_read, price.cache_write];
    rates.into_iter().flatten().all(|rate| rate.is_finite() && rate >= 0.0)
}
