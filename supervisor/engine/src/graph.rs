//! Whether tasks form a graph that can run.

use std::collections::HashMap;

use ganger_protocol::plan::{Task, TaskId};
use ganger_protocol::wording::some_of;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

pub const MAX_TASKS: usize = 100_000;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum GraphError {
    #[error("the plan has {0} tasks, and the limit is {MAX_TASKS}")]
    TooMany(usize),
    #[error("the id `{0}` is used twice; give each task its own")]
    Repeated(TaskId),
    #[error("task `{task}` needs `{missing}`, but no task has that id")]
    Unknown { task: TaskId, missing: TaskId },
    #[error("task `{task}` needs `{failed}`, which did not succeed and will not run again")]
    NeedsFailed { task: TaskId, failed: TaskId },
    #[error("`needs` goes round in a cycle through {0}, so none of them could start")]
    Cycle(String),
}

/// `earlier` holds the tasks of the run's earlier plans, and whether each succeeded.
pub fn validate(tasks: &[Task], earlier: &HashMap<TaskId, bool>) -> Result<(), GraphError> {
    if tasks.len() > MAX_TASKS {
        return Err(GraphError::TooMany(tasks.len()));
    }
    let mut graph = DiGraph::<&TaskId, ()>::new();
    let mut nodes = HashMap::new();
    for Task { id, .. } in tasks {
        if earlier.contains_key(id) || nodes.insert(id, graph.add_node(id)).is_some() {
            return Err(GraphError::Repeated(id.clone()));
        }
    }
    for Task { id, needs, .. } in tasks {
        for need in needs {
            match (nodes.get(need), earlier.get(need)) {
                (Some(&needed), _) => drop(graph.add_edge(nodes[id], needed, ())),
                (None, Some(true)) => {}
                (None, Some(false)) => {
                    return Err(GraphError::NeedsFailed { task: id.clone(), failed: need.clone() });
                }
                (None, None) => {
                    return Err(GraphError::Unknown { task: id.clone(), missing: need.clone() });
                }
            }
        }
    }
    let mut groups = kosaraju_scc(&graph).into_iter();
    match groups.find(|group| group.len() > 1 || graph.contains_edge(group[0], group[0])) {
        None => Ok(()),
        Some(mut cycle) => {
            cycle.sort();
            let ids: Vec<_> = cycle.iter().map(|&node| format!("`{}`", graph[node])).collect();
            Err(GraphError::Cycle(some_of(&ids)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ganger_protocol::plan::Work;

    fn task(id: &str, needs: &[&str]) -> Task {
        let needs = needs.iter().map(|&need| need.into()).collect();
        Task { id: id.into(), work: Work::Run("true".into()), needs, settings: Default::default() }
    }

    #[test]
    fn a_cycle_names_only_its_members() {
        let tasks = [task("after", &["hen"]), task("hen", &["egg"]), task("egg", &["hen"])];
        assert_eq!(
            validate(&tasks, &HashMap::new()),
            Err(GraphError::Cycle("`hen`, `egg`".into()))
        );
        let tasks = [task("self", &["self"])];
        assert_eq!(validate(&tasks, &HashMap::new()), Err(GraphError::Cycle("`self`".into())));
    }

    #[test]
    fn a_new_plan_builds_on_what_succeeded_and_on_nothing_else() {
        let earlier = HashMap::from([("good".into(), true), ("bad".into(), false)]);
        assert_eq!(validate(&[task("new", &["good"])], &earlier), Ok(()));
        let error = |task| validate(&[task], &earlier).unwrap_err();
        assert!(matches!(error(task("new", &["bad"])), GraphError::NeedsFailed { .. }));
        assert!(matches!(error(task("new", &["other"])), GraphError::Unknown { .. }));
        assert!(matches!(error(task("bad", &[])), GraphError::Repeated(_)));
    }

    #[test]
    fn the_longest_chain_does_not_overflow_the_stack() {
        let link = |n: usize| task(&n.to_string(), &[&(n + 1).to_string()]);
        let mut tasks: Vec<_> = (1..MAX_TASKS).map(link).collect();
        tasks.push(task(&MAX_TASKS.to_string(), &[]));
        assert_eq!(validate(&tasks, &HashMap::new()), Ok(()));
    }
}
