//! The money side of one call: held before it is sent, and settled however it ends.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use ganger_engine::budget::{Amount, Bid, Decision};
use ganger_protocol::usage::Usage;

use super::Request;
use super::gauge::BYTES_PER_TOKEN;
use crate::fault::{Fault, FaultKind};
use crate::wire::Draft;
use crate::{Report, Session};

/// A brisk rate for a model that reasons.
const TOKENS_PER_SECOND: f64 = 200.0;

/// Prose and code take about four bytes a token, so an answer of more is past its limit.
const MOST_BYTES_PER_TOKEN: u64 = 6;

/// The least that a budget counts, in dollars.
const LEAST_PRICE: f64 = 1e-12;

/// Settles when dropped, by what its draft shows.
pub(super) struct Tab {
    pub session: Session,
    pub request: Request,
    pub draft: Draft,
    /// The output limit that the budget paid for.
    pub output: u64,
    /// The provider turned the request away, or never got it.
    pub free: bool,
    id: u64,
    bid: Bid,
    /// More than `output` once the answer has run past that.
    held_output: u64,
    opened: SystemTime,
}

impl Tab {
    pub(super) async fn open(session: &Session, request: &Request) -> Result<Self, Fault> {
        static CALLS: AtomicU64 = AtomicU64::new(1);
        let input = session.state().gauge.at_most(&request.json) + request.hidden_tokens;
        let opened = SystemTime::now();
        let bid = bid(request, input, opened);
        let output = session.terms().budget.reserve(&bid).await?;
        let (id, held) = (CALLS.fetch_add(1, Ordering::Relaxed), bid.worst(output));
        let cost = request.model.is_priced().then(|| held.dollars());
        let usage = Usage { input, output, cost, estimated: true, ..Usage::default() };
        session.report(Report::Reserved { call: id, model: request.model.name().into(), usage });
        Ok(Self {
            session: session.clone(),
            request: request.clone(),
            draft: Draft::new(request.keep),
            output,
            free: false,
            id,
            bid,
            held_output: output,
            opened,
        })
    }

    /// Holds more of the budget for an answer that runs past the limit that its provider was sent.
    pub(super) fn cover_overrun(&mut self) -> Result<(), Fault> {
        while self.draft.written as u64 / MOST_BYTES_PER_TOKEN > self.held_output {
            let (input, most) = (Amount::default(), self.output.max(1));
            let bid = Bid { input, most, least: 1, ..self.bid };
            // To wait here could be to wait for another call that does the same.
            let Decision::Grant(more) = self.session.terms().budget.try_reserve(&bid) else {
                let what = "wrote past its output limit, and past what the budget has left; \
                            raise --max-tokens or --max-cost to go on";
                return Err(Fault::new(FaultKind::Budget, what));
            };
            self.held_output += more;
        }
        Ok(())
    }

    /// What the provider counted, and an estimate for what it did not.
    fn used(&self) -> Usage {
        let (Draft { prompt, output, .. }, json) = (&self.draft, &self.request.json);
        let mut usage = prompt.unwrap_or_else(|| {
            let gauge = &self.session.state().gauge;
            Usage { input: gauge.likely(json.len()).min(gauge.at_most(json)), ..Usage::default() }
        });
        usage.output = output.unwrap_or_else(|| self.likely_output());
        usage.estimated = prompt.is_none() || output.is_none();
        let model = &self.request.model;
        let bill = self.draft.bill.filter(|_| model.goes_by_bills() && !usage.estimated);
        usage.cost = bill.or_else(|| model.cost(&usage, self.opened));
        usage
    }

    fn likely_output(&self) -> u64 {
        let seen = (self.draft.written as u64).div_ceil(BYTES_PER_TOKEN);
        // An answer that never ended may have been reasoning out of sight all the while.
        let unseen = match self.draft.ending {
            Some(Ok(_)) => 0.0,
            _ => self.opened.elapsed().unwrap_or_default().as_secs_f64() * TOKENS_PER_SECOND,
        };
        seen.max(unseen as u64).min(self.held_output)
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        let usage =
            if self.free || self.draft.is_only_an_error() { Usage::default() } else { self.used() };
        let mut state = self.session.state();
        state.usage += usage;
        if let Some(prompt) = self.draft.prompt {
            state.gauge.record(
                self.request.json.clone(),
                prompt.tokens().saturating_add(prompt.cache_read),
            );
        }
        drop(state);
        self.session.terms().budget.settle(self.bid.worst(self.held_output), usage.into());
        let model = self.request.model.name().to_owned();
        self.session.report(Report::Spent { call: self.id, model, usage });
    }
}

/// Prices the worst case: no token is read from a cache, and all may be written to one.
fn bid(request: &Request, input: u64, at: SystemTime) -> Bid {
    let cost = |input, cache_write, output| {
        let usage = Usage { input, cache_write, output, ..Usage::default() };
        request.model.cost(&usage, at).unwrap_or(0.0)
    };
    let fresh = cost(input, 0, 0);
    // The rate for output can depend on the size of the prompt.
    let mut per_output = (cost(input, 0, 1_000_000) - fresh) / 1e6;
    if request.model.goes_by_bills() && !request.model.is_priced() {
        // It will be billed, so it must not pass for free when the money is gone.
        per_output = LEAST_PRICE;
    }
    Bid {
        input: Amount::new(input, fresh.max(cost(0, input, 0))),
        per_output: Amount::new(1, per_output),
        most: request.most,
        least: request.least,
    }
}
