//! Git takes any folder with certain names in it for a repository, and runs what its config says.

use std::collections::BTreeSet;
use std::path::Path;

use crate::folder::Folder;
use crate::node::{Delta, Key, parents};

const MARKS: [&str; 4] = ["HEAD", "commondir", "objects", "refs"];

/// Of a folder that `has` these names.
pub(crate) fn is_bare(has: impl Fn(&str) -> bool) -> bool {
    let [head, common, objects, refs] = MARKS;
    has(head) && (has(common) || (has(objects) && has(refs)))
}

/// Takes out of `delta` the new names that would make a repository of a folder in `root`, and
/// returns them. No single view shows this if several tasks or runs each bring a part.
pub(crate) fn leave_out(root: &Folder, delta: &mut Delta) -> BTreeSet<Key> {
    let will_have =
        |path: &Path| delta.get(path).map_or_else(|| root.has(path), |it| it.after.exists());
    let is_completed = |dir: &Path| {
        is_bare(|name| will_have(&dir.join(name))) && !is_bare(|name| root.has(&dir.join(name)))
    };
    let marks = delta.keys().filter(|path| MARKS.iter().any(|it| path.ends_with(it)));
    let marks = marks.filter(|path| !root.has(path) && path.parent().is_some_and(is_completed));
    let marks = BTreeSet::from_iter(marks.cloned());
    delta.retain(|path, _| !marks.contains(path) && !parents(path).any(|it| marks.contains(it)));
    marks
}
