//! Agents that make a shell call in every turn, against a model that answers at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use ganger_testkit::{Gate, Model, Request, say, wait_until};

use crate::contender::{Contender, Kind, shell_call};
use crate::measure::{Effort, memory_of_descendants, time};
use crate::table::{Figure, Goal, Unit};

const CROWD: usize = 16;
const CROWD_TURNS: usize = 20;

pub(crate) fn turns(effort: Effort) {
    let contenders = Contender::all();
    for (turns, rounds, over_bare, over_peers) in [
        (1, 21, Goal::None, Goal::Part(10.0)),
        (20, 11, Goal::None, Goal::Part(6.0)),
        (200, 5, Goal::Within(2.0), Goal::Part(5.0)),
    ] {
        let turns = effort.size(turns);
        let times =
            effort.medians(rounds, &contenders, |it| work(it, 1, turns, &Gate::opening_at(0)));
        let work = if turns == 1 { "1 turn".into() } else { format!("{turns} turns") };
        report(&Figure::seconds(work, times[0]), &contenders, &times, over_bare, over_peers);
    }
}

pub(crate) fn crowd(effort: Effort) {
    let (contenders, turns) = (Contender::all(), effort.size(CROWD_TURNS));
    let name = format!("{CROWD} agents of {turns} turns");

    let times = effort.medians(5, &contenders, |it| work(it, CROWD, turns, &Gate::opening_at(0)));
    report(&Figure::seconds(&name, times[0]), &contenders, &times, Goal::None, Goal::Part(8.0));

    let sizes = effort.medians(1, &contenders, |contender| memory_at_the_end(contender, turns));
    let figure = Figure { work: format!("{name}: summed PSS"), ours: sizes[0], unit: Unit::Bytes };
    report(&figure, &contenders, &sizes, Goal::None, Goal::Part(8.0));
}

/// Taken while every agent waits for its last reply.
fn memory_at_the_end(contender: &Contender, turns: usize) -> f64 {
    let last_reply = Gate::closed();
    thread::scope(|scope| {
        scope.spawn(|| work(contender, CROWD, turns, &last_reply));
        wait_until("every agent's last request", || last_reply.arrived() == CROWD);
        let memory = memory_of_descendants();
        last_reply.open();
        memory
    })
}

/// Seconds for the agents to finish. Every one must have run every command.
fn work(contender: &Contender, agents: usize, turns: usize, last_reply: &Gate) -> f64 {
    let right_results = Arc::new(AtomicUsize::new(0));
    let (count, last_reply) = (Arc::clone(&right_results), last_reply.clone());
    let model = Model::start(move |request| {
        let command = format!("echo $((7000000 + {}))", request.turn + 1);
        let Some(call) = shell_call(request, &command) else { return say("Commands") };
        count.fetch_add(usize::from(holds_the_right_result(request)), Ordering::Relaxed);
        if request.turn < turns { call } else { say("Done.").after(&last_reply) }
    });
    let seconds = time(contender.agents(agents, &model));
    let right = right_results.load(Ordering::Relaxed);
    assert_eq!(right, agents * turns, "commands that {} ran", contender.name());
    seconds
}

fn holds_the_right_result(request: &Request) -> bool {
    let sum = (7_000_000 + request.turn).to_string();
    request.results().last().is_some_and(|result| result.contains(&sum))
}

fn report(figure: &Figure, contenders: &[Contender], values: &[f64], bare: Goal, peers: Goal) {
    for (contender, &value) in contenders.iter().zip(values) {
        match contender.kind {
            Kind::Ganger => {}
            Kind::Bare => figure.against(contender.name(), value, bare),
            Kind::Peer(_) => figure.against(contender.name(), value, peers),
        }
    }
}
