//! How many tokens a request holds, judged without a tokenizer from the last one that was counted.

use bytes::Bytes;

/// On the low side for prose and code, so that estimates err towards more tokens.
pub const BYTES_PER_TOKEN: u64 = 3;

/// What a provider may add to a prompt, such as instructions for tools.
const PROVIDER_TOKENS: u64 = 600;

#[derive(Debug, Default)]
pub(crate) struct Gauge {
    counted: Option<(Bytes, u64)>,
}

impl Gauge {
    pub(crate) fn record(&mut self, request: Bytes, tokens: u64) {
        self.counted = Some((request, tokens));
    }

    /// No token is shorter than a byte, so the bound is a token for each byte that is new.
    pub(crate) fn at_most(&self, request: &[u8]) -> u64 {
        let from_nothing = request.len() as u64 + PROVIDER_TOKENS;
        let Some((last, tokens)) = &self.counted else { return from_nothing };
        const STEP: usize = 64;
        let head = shared(last.chunks(STEP), request.chunks(STEP));
        let tail = shared(last[head..].rchunks(STEP), request[head..].rchunks(STEP));
        from_nothing.min(tokens.saturating_add((request.len() - head - tail) as u64))
    }

    pub(crate) fn likely(&self, bytes: usize) -> u64 {
        let (last, tokens) = self.counted.as_ref().map_or((0, 0), |(last, n)| (last.len(), *n));
        match bytes.checked_sub(last) {
            Some(more) => tokens.saturating_add(more as u64 / BYTES_PER_TOKEN),
            None => tokens.saturating_mul(bytes as u64) / last as u64,
        }
    }
}

/// The bytes in the leading chunks that are the same on both sides.
fn shared<'a>(old: impl Iterator<Item = &'a [u8]>, new: impl Iterator<Item = &'a [u8]>) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).map(|(same, _)| same.len()).sum()
}
