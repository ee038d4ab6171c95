//! The arithmetic that makes a budget a ceiling: a call's worst case is held before it is sent, and
//! exchanged for its real use afterwards.

use ganger_protocol::usage::Usage;

/// Money is counted in whole picodollars, so that holding and releasing never drifts.
const PICOS_PER_DOLLAR: f64 = 1e12;

/// While other calls are in flight, a call waits for them rather than start with less output.
const ROOMY_OUTPUT: u64 = 8192;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Amount {
    tokens: u64,
    picos: u64,
}

impl Amount {
    pub fn new(tokens: u64, dollars: f64) -> Self {
        Self { tokens, picos: (dollars * PICOS_PER_DOLLAR).round() as u64 }
    }

    pub fn dollars(self) -> f64 {
        self.picos as f64 / PICOS_PER_DOLLAR
    }

    fn each(self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        Self { tokens: combine(self.tokens, other.tokens), picos: combine(self.picos, other.picos) }
    }

    fn plus(self, other: Self) -> Self {
        self.each(other, u64::saturating_add)
    }

    fn minus(self, other: Self) -> Self {
        self.each(other, u64::saturating_sub)
    }
}

impl From<Usage> for Amount {
    fn from(usage: Usage) -> Self {
        Self::new(usage.tokens(), usage.cost.unwrap_or(0.0))
    }
}

/// What a call asks for.
#[derive(Debug, Clone, Copy)]
pub struct Bid {
    /// The most that its prompt can use.
    pub input: Amount,
    /// What one token of output uses.
    pub per_output: Amount,
    /// The output limit that it would like.
    pub most: u64,
    /// The lowest output limit that is of use to it.
    pub least: u64,
}

impl Bid {
    /// The worst case of the call with this output limit.
    pub fn worst(&self, output: u64) -> Amount {
        let count = Amount { tokens: output, picos: output };
        self.input.plus(self.per_output.each(count, u64::saturating_mul))
    }

    /// The highest output limit that `room` pays for, and the ceiling that sets it.
    fn output_within(&self, room: Amount) -> (u64, Ceiling) {
        let fit = |room: u64, input, each| {
            room.checked_sub(input).map_or(0, |left| left.checked_div(each).unwrap_or(u64::MAX))
        };
        let by_tokens = fit(room.tokens, self.input.tokens, self.per_output.tokens);
        let by_cost = fit(room.picos, self.input.picos, self.per_output.picos);
        (by_tokens, Ceiling::Tokens).min((by_cost, Ceiling::Cost))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ceiling {
    Tokens,
    Cost,
}

/// Ordered from worst to best, so that the answer of several accounts is the least of theirs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decision {
    /// The call cannot be paid for, however the calls in flight end.
    Exhausted(Ceiling),
    /// Ask again when another call has settled.
    Wait,
    /// Go ahead with this output limit.
    Grant(u64),
}

#[derive(Debug, Clone)]
pub struct Account {
    ceiling: Amount,
    spent: Amount,
    held: Amount,
}

impl Account {
    pub fn new(max_tokens: Option<u64>, max_cost: Option<f64>, spent: Amount) -> Self {
        let ceiling = Amount::new(max_tokens.unwrap_or(u64::MAX), max_cost.unwrap_or(f64::MAX));
        Self { ceiling, spent, held: Amount::default() }
    }

    pub fn decide(&self, bid: &Bid) -> Decision {
        let unspent = self.ceiling.minus(self.spent);
        let (at_best, ceiling) = bid.output_within(unspent);
        let (now, _) = bid.output_within(unspent.minus(self.held));
        // A call that writes nothing needs room for its prompt too, which only 1 or more shows.
        let most = bid.most.max(1);
        if at_best < bid.least.clamp(1, most) {
            Decision::Exhausted(ceiling)
        } else if now < ROOMY_OUTPUT.max(bid.least).min(most).min(at_best) {
            Decision::Wait
        } else {
            Decision::Grant(now.min(bid.most))
        }
    }

    pub fn raise(&mut self, more: Amount) {
        self.ceiling = self.ceiling.plus(more);
    }

    pub fn hold(&mut self, worst: Amount) {
        self.held = self.held.plus(worst);
    }

    pub fn settle(&mut self, worst: Amount, used: Amount) {
        self.held = self.held.minus(worst);
        self.spent = self.spent.plus(used);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// At 2 and 10 dollars for a million tokens.
    fn bid(input: u64, most: u64) -> Bid {
        let input = Amount::new(input, input as f64 * 2e-6);
        Bid { input, per_output: Amount::new(1, 10e-6), most, least: 500 }
    }

    #[test]
    fn a_call_gets_less_output_then_waits_then_is_refused() {
        let mut account = Account::new(Some(30_000), None, Amount::default());
        let call = bid(1_000, 16_000);
        assert_eq!(account.decide(&call), Decision::Grant(16_000));
        account.hold(call.worst(16_000));
        assert_eq!(account.decide(&call), Decision::Grant(12_000));
        account.hold(call.worst(12_000));
        assert_eq!(account.decide(&call), Decision::Wait);
        account.settle(call.worst(16_000), call.worst(16_000));
        account.settle(call.worst(12_000), call.worst(10_000));
        assert_eq!(account.decide(&call), Decision::Grant(1_000));
        assert_eq!(account.decide(&bid(1_600, 16_000)), Decision::Exhausted(Ceiling::Tokens));
    }

    #[test]
    fn a_call_that_writes_nothing_waits_while_others_hold_the_budget() {
        let mut account = Account::new(Some(30_000), None, Amount::default());
        let (turn, embedding) = (bid(1_000, 28_000), bid(5_000, 0));
        assert_eq!(account.decide(&embedding), Decision::Grant(0));
        account.hold(turn.worst(28_000));
        assert_eq!(account.decide(&embedding), Decision::Wait);
    }

    #[test]
    fn money_that_is_gone_stops_only_calls_that_cost_some() {
        let account = Account::new(None, Some(1.0), Amount::new(0, 1.0));
        assert_eq!(account.decide(&bid(1, 1_000)), Decision::Exhausted(Ceiling::Cost));
        let free = Bid { input: Amount::new(9, 0.0), per_output: Amount::new(1, 0.0), ..bid(1, 7) };
        assert_eq!(account.decide(&free), Decision::Grant(7));
    }

    #[test]
    fn no_interleaving_passes_a_ceiling_or_waits_for_nothing() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (tokens, dollars) = (random.u64(..400_000), random.f64() * 3.0);
            let mut account = Account::new(Some(tokens), Some(dollars), Amount::default());
            let (mut flying, mut total) = (Vec::new(), Amount::default());
            for _ in 0..300 {
                if flying.len() < 16 && (flying.is_empty() || random.bool()) {
                    let (input, most) = (random.u64(1..20_000), random.u64(1..32_000));
                    match account.decide(&bid(input, most)) {
                        Decision::Grant(output) => {
                            account.hold(bid(input, most).worst(output));
                            flying.push((input, output));
                        }
                        Decision::Wait => assert!(!flying.is_empty(), "seed {seed}"),
                        Decision::Exhausted(_) => {}
                    }
                } else {
                    let (input, output) = flying.swap_remove(random.usize(..flying.len()));
                    let mut part = |all| if random.bool() { all } else { random.u64(..=all) };
                    let used = bid(part(input), output).worst(part(output));
                    account.settle(bid(input, output).worst(output), used);
                    total = total.plus(used);
                    assert!(total.tokens <= tokens && total.dollars() <= dollars, "seed {seed}");
                }
            }
        }
    }
}
