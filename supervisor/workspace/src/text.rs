//! Compares and merges texts line by line, with git's algorithm, which stays quick however much
//! they differ.

use std::ops::Range;

use gix_imara_diff::{Algorithm, Diff, InternedInput, Token};
use memchr::{memchr, memmem, memrchr};

const OURS: &[u8] = b"<<<<<<< ours";
const ORIGINAL: &[u8] = b"||||||| original";
const BETWEEN: &[u8] = b"=======";
const THEIRS: &[u8] = b">>>>>>> theirs";

/// Whole lines that take the place of others, by their bytes in each text.
pub(crate) struct Edit {
    pub old: Range<usize>,
    pub new: Range<usize>,
}

pub(crate) fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

/// In order, with at least one line between any two.
pub(crate) fn edits(old: &[u8], new: &[u8]) -> Vec<Edit> {
    let (head, tail) = shared_ends(old, new);
    let input = InternedInput::new(&old[head..old.len() - tail], &new[head..new.len() - tail]);
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_no_heuristic(&input);
    let starts = |lines: &[Token]| {
        let mut starts = vec![head];
        lines
            .iter()
            .for_each(|&it| starts.push(starts[starts.len() - 1] + input.interner[it].len()));
        move |lines: Range<u32>| starts[lines.start as usize]..starts[lines.end as usize]
    };
    let (in_old, in_new) = (starts(&input.before), starts(&input.after));
    diff.hunks().map(|hunk| Edit { old: in_old(hunk.before), new: in_new(hunk.after) }).collect()
}

/// How many bytes of whole lines need no comparing, at the start and at the end of large texts.
fn shared_ends(old: &[u8], new: &[u8]) -> (usize, usize) {
    /// One block more is compared, as an edit among repeated lines may move to its usual place.
    const BLOCK: usize = 64 << 10;
    let length = |blocks: usize| blocks.saturating_sub(1) * BLOCK;
    let blocks = old.chunks_exact(BLOCK).zip(new.chunks_exact(BLOCK));
    let head = &old[..length(blocks.take_while(|(a, b)| a == b).count())];
    let head = memrchr(b'\n', head).map_or(0, |at| at + 1);
    let blocks = old[head..].rchunks_exact(BLOCK).zip(new[head..].rchunks_exact(BLOCK));
    let tail = &old[old.len() - length(blocks.take_while(|(a, b)| a == b).count())..];
    (head, memchr(b'\n', tail).map_or(0, |at| tail.len() - at - 1))
}

/// Makes both sides' edits to `base`. Those that overlap or touch conflict, unless they agree, and
/// then the error is the text with markers.
pub(crate) fn merge(base: &[u8], sides: [&[u8]; 2]) -> Result<Vec<u8>, Vec<u8>> {
    let of_side = |side| edits(base, sides[side]).into_iter().map(move |edit| (side, edit));
    let mut all = Vec::from_iter(of_side(0).chain(of_side(1)));
    all.sort_by_key(|(_, edit)| edit.old.start);
    let mut all = all.iter().peekable();
    let (mut merged, mut done, mut is_clean) = (Vec::new(), 0, true);
    while let Some(first) = all.next() {
        let (mut span, mut group) = (first.1.old.clone(), vec![first]);
        while let Some(next) = all.next_if(|(_, edit)| edit.old.start <= span.end) {
            span.end = span.end.max(next.1.old.end);
            group.push(next);
        }
        let original = &base[span.clone()];
        let [ours, theirs] = [0, 1].map(|side| {
            let mut own = group.iter().filter(|(of, _)| *of == side).map(|(_, edit)| edit);
            let Some(first) = own.next() else { return original };
            let last = own.next_back().unwrap_or(first);
            let (lead, trail) = (first.old.start - span.start, span.end - last.old.end);
            &sides[side][first.new.start - lead..last.new.end + trail]
        });
        merged.extend(&base[done..span.start]);
        done = span.end;
        if ours == original || ours == theirs {
            merged.extend(theirs);
        } else if theirs == original {
            merged.extend(ours);
        } else {
            is_clean = false;
            merged.extend(stacked(&[OURS, ours, ORIGINAL, original, BETWEEN, theirs, THEIRS]));
        }
    }
    merged.extend(&base[done..]);
    if is_clean { Ok(merged) } else { Err(merged) }
}

/// Two whole versions between markers, for when there is no base to compare them with.
pub(crate) fn side_by_side(ours: &[u8], theirs: &[u8]) -> Vec<u8> {
    stacked(&[OURS, ours, BETWEEN, theirs, THEIRS])
}

fn stacked(parts: &[&[u8]]) -> Vec<u8> {
    let mut text = Vec::new();
    for part in parts {
        text.extend(*part);
        if !text.ends_with(b"\n") {
            text.push(b'\n');
        }
    }
    text
}

pub(crate) fn count_markers(text: &[u8]) -> usize {
    let count = |marker| {
        let starts = memmem::find_iter(text, marker).filter(|&at| at == 0 || text[at - 1] == b'\n');
        let found = starts.filter_map(|at| lines(&text[at..]).next());
        found.filter(|line| line.trim_ascii_end() == marker).count()
    };
    count(OURS) + count(THEIRS)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use fastrand::Rng;

    use super::*;

    fn numbered(word: &str, numbers: Range<usize>) -> String {
        numbers.map(|number| format!("{word} {number}\n")).collect()
    }

    /// Some lines go, and some come that the other side may add too.
    fn edited(base: &str, rng: &mut Rng) -> String {
        let mut lines = Vec::from_iter(base.split_inclusive('\n').map(String::from));
        let around = lines.len() / 2;
        for _ in 0..rng.usize(..4) {
            let at = rng.usize(around - 6..around + 6);
            lines[at] = match rng.u8(..3) {
                0 => String::new(),
                1 => format!("changed {at} {}\n", rng.bool()),
                _ => format!("added {at} {}\n{}", rng.bool(), lines[at]),
            };
        }
        let mut text = lines.concat();
        text.truncate(text.len().saturating_sub(usize::from(rng.u8(..8) == 0)));
        text
    }

    #[test]
    fn small_and_large_texts_merge_as_in_git() {
        let folder = tempfile::tempdir().unwrap();
        for seed in 0..200 {
            let rng = &mut Rng::with_seed(seed);
            let base = numbered("line", 0..if seed % 50 == 0 { 40_000 } else { 12 });
            let [ours, theirs] = [(); 2].map(|()| edited(&base, rng));
            let mut git = Command::new("git");
            git.current_dir(&folder).args(["merge-file", "-p", "--diff3"]);
            for (name, text) in [("ours", &ours), ("original", &base), ("theirs", &theirs)] {
                fs::write(folder.path().join(name), text).unwrap();
                git.arg(name);
            }
            let git = git.output().unwrap();

            let merged = merge(base.as_bytes(), [ours.as_bytes(), theirs.as_bytes()]);

            assert_eq!(merged.is_ok(), git.status.success(), "seed {seed}");
            let (Ok(text) | Err(text)) = merged;
            assert_eq!(String::from_utf8(text), String::from_utf8(git.stdout), "seed {seed}");
        }
    }

    /// Plain Myers takes the square of the lines that differ: here, many minutes.
    #[test]
    fn a_long_file_that_one_side_rewrote_merges() {
        let (old, new) = (numbered("old", 0..200_000), numbered("new", 0..200_000));
        let text = |first: &str, rest: &str| format!("{first}\n\n{rest}").into_bytes();
        let merged = merge(&text("a", &old), [&text("b", &old), &text("a", &new)]);
        assert!(merged == Ok(text("b", &new)));
    }
}
