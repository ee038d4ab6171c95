use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;

/// A graph in no particular order, with repeated needs and some races.
fn random_graph(rng: &mut Rng) -> Vec<Node> {
    let id = |n: usize| TaskId::from(n.to_string().as_str());
    let node = |n: usize| Node {
        id: id(n),
        needs: (0..rng.usize(..=n.min(3))).map(|_| id(rng.usize(..n))).collect(),
        workers: if rng.u8(..5) == 0 { 3 } else { 1 },
    };
    let mut nodes: Vec<_> = (0..30).map(node).collect();
    rng.shuffle(&mut nodes);
    nodes
}

fn judged(verdict: Verdict) -> Judgement {
    Judgement::new(verdict, Reason::StopReason, "")
}

/// Plays a run with random endings, checking order and limit at each step.
fn play(nodes: &[Node], rng: &mut Rng, halt_at: Option<usize>) -> BTreeMap<TaskId, Verdict> {
    let jobs = rng.usize(1..6);
    let node = |id: &TaskId| nodes.iter().find(|node| node.id == *id).unwrap();
    let mut scheduler = Scheduler::new(nodes, jobs);
    let mut ended = BTreeMap::<TaskId, Verdict>::new();
    let mut running = Vec::new();
    let mut input = Input::Begin;
    for step in 0.. {
        for action in scheduler.step(input) {
            match action {
                Action::Start(id) => {
                    assert!(node(&id).needs.iter().all(|need| ended[need].succeeded()));
                    assert!(halt_at.is_none_or(|halt| step <= halt), "started after a halt");
                    running.push(id);
                }
                Action::Forgo(id, why) => assert_eq!(ended.insert(id, why.verdict), None),
            }
        }
        let busy: usize = running.iter().map(|id| node(id).workers.min(jobs)).sum();
        assert!(busy <= jobs);
        let could_start = |node: &Node| {
            let met = node.needs.iter().all(|need| ended.get(need).is_some_and(|v| v.succeeded()));
            met && !ended.contains_key(&node.id) && !running.contains(&node.id)
        };
        assert!(busy + 3 > jobs || !nodes.iter().any(could_start), "workers were left idle");

        input = if halt_at == Some(step) {
            Input::Halt(judged(Verdict::Cancelled))
        } else if running.is_empty() {
            break;
        } else {
            let id = running.swap_remove(rng.usize(..running.len()));
            let verdict = if rng.u8(..8) == 0 { Verdict::Failed } else { Verdict::Verified };
            assert_eq!(ended.insert(id.clone(), verdict), None);
            Input::Ended(id, judged(verdict))
        };
    }
    ended
}

#[test]
fn every_task_ends_once_and_a_failure_skips_only_its_dependents() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let nodes = random_graph(&mut rng);
        let ended = play(&nodes, &mut rng, None);
        for node in &nodes {
            let doomed = node.needs.iter().any(|need| !ended[need].succeeded());
            assert_eq!(ended[&node.id] == Verdict::Skipped, doomed, "seed {seed}");
        }
    }
}

#[test]
fn after_a_halt_nothing_starts_and_every_task_still_ends_once() {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let nodes = random_graph(&mut rng);
        let halt_at = rng.usize(..20);
        assert_eq!(play(&nodes, &mut rng, Some(halt_at)).len(), nodes.len(), "seed {seed}");
    }
}

#[test]
fn what_depends_on_a_paused_task_is_paused_too() {
    let first = Node { id: "first".into(), needs: Vec::new(), workers: 1 };
    let second = Node { id: "second".into(), needs: vec![first.id.clone()], workers: 1 };
    let mut scheduler = Scheduler::new(&[first.clone(), second.clone()], 2);
    assert_eq!(scheduler.step(Input::Begin), [Action::Start(first.id.clone())]);
    let actions = scheduler.step(Input::Ended(first.id, judged(Verdict::Paused)));
    assert_eq!(actions, [Action::Forgo(second.id, judged(Verdict::Paused))]);
}
