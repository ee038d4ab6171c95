//! Changes that were made in the project itself, and so have landed already.

use std::io;

use ganger_protocol::wording::some_of;

use super::ground::UsersFiles;
use super::ledger::{Done, Ledger};
use super::{Landed, Report};
use crate::disk::{self, Outlast};
use crate::git::losses;
use crate::handles::Tree;
use crate::merge::Merger;
use crate::node::{Delta, Entry, Node};
use crate::workspace::Workspace;

impl Workspace {
    /// From here on, landing `tree` does nothing and an undo takes `delta` back.
    pub(crate) fn count_as_landed(
        &self,
        tree: Tree,
        mut delta: Delta,
        mut notes: Vec<String>,
    ) -> io::Result<()> {
        notes.extend(self.drop_unsaved(&mut delta));
        notes.extend(losses::ignored_files(&self.project, &delta));
        let done =
            Done { tree, delta, git: Vec::new(), report: Report { notes, ..Report::default() } };
        let ledger = Ledger { transaction: None, landings: vec![done] };
        disk::write_json(&self.ledger_path(), &ledger, Outlast::PowerCut)
    }

    /// Runs `delta` backwards on the user's files.
    pub(crate) fn take_back(&self, mut delta: Delta) -> io::Result<Landed> {
        let notes = self.drop_unsaved(&mut delta);
        self.with_landing_lock(|| {
            let mut merger = Merger::new(&self.store, UsersFiles::new(self));
            for (path, Entry { before, after, kind }) in &delta {
                merger.add(
                    path,
                    &Entry { before: after.clone(), after: before.clone(), kind: *kind },
                )?;
            }
            let (outcome, files) = merger.finish()?;
            if !outcome.conflicts.is_empty() {
                return Ok(Landed::Conflict(self.shown(&outcome.conflicts)));
            }
            self.transact(&outcome.delta, &files.seen, Vec::new(), Ledger::default())?;
            Ok(Landed::Done(Report { notes: notes.clone(), ..self.report(&outcome) }))
        })
    }

    /// Takes out the files of which no copy was kept, and says so. One that is new stays where it
    /// is too, since it may be such a file under another name.
    fn drop_unsaved(&self, delta: &mut Delta) -> Vec<String> {
        let is_unsaved = |node: &Node| matches!(node, Node::Unsaved { .. });
        let unsaved = delta.extract_if(.., |_, it| {
            is_unsaved(&it.before) || (is_unsaved(&it.after) && !it.before.exists())
        });
        let (changed, deleted): (Delta, Delta) = unsaved.partition(|(_, it)| it.after.exists());
        let note = |(how, lost): (&str, Delta)| {
            let paths = (!lost.is_empty()).then(|| some_of(&self.shown(lost.keys())))?;
            Some(format!("Too large for a snapshot, so {how} for good: {paths}."))
        };
        [("changed", changed), ("deleted", deleted)].into_iter().filter_map(note).collect()
    }
}
