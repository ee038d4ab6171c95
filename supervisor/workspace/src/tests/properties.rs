//! Seeded random work on a few names, so that files, links and folders keep replacing each other.

use fastrand::Rng;

use super::*;

fn random_script(rng: &mut Rng, top: &str, steps: usize) -> String {
    const NAMES: [&str; 4] = ["a", "b", "'c d'", r#""$(printf 'é\377\n"')""#];
    let mut script = format!("mkdir -p {top}\n");
    for _ in 0..steps {
        let [path, other] = [(); 2].map(|()| {
            let names = (0..rng.usize(1..=3)).map(|_| NAMES[rng.usize(..NAMES.len())]);
            format!("{top}/{}", Vec::from_iter(names).join("/"))
        });
        let (parent, number) = (path.rsplit_once('/').unwrap().0, rng.u16(..));
        let step = match rng.u8(..12) {
            0..=2 => format!(
                "rm -rf {path}; mkdir -p {parent}; seq {number} {number}9 | head -20 > {path}"
            ),
            3 => format!("test -f {path} && printf 'more\\r{number}' >> {path}"),
            4 => format!("test -f {path} && sed -i '{}d' {path}", number % 20 + 1),
            5 => format!("printf '\\0\\377{number}' > {path}"),
            6 => format!("rm -rf {path}"),
            7 => format!("rm -rf {path}; mkdir -p {path}"),
            8 => format!("rm -rf {path}; ln -s /nowhere/{number} {path}"),
            9 => format!("test -f {path} && chmod {} {path}", ["755", "644"][rng.usize(..2)]),
            10 => format!("mv -T {path} {other}"),
            _ => format!("touch {path}"),
        };
        script += &format!("({step}) 2>/dev/null || true\n");
    }
    script
}

/// A patch says nothing of empty folders.
fn without_folders(list: &str) -> Vec<&str> {
    list.lines().filter(|line| !line.ends_with('/')).collect()
}

#[test]
fn a_chain_of_change_sets_reproduces_its_views_in_a_view_in_a_patch_and_in_the_project() {
    for seed in 0..4 {
        let mut rng = Rng::with_seed(seed);
        for rig in each_kind(&random_script(&mut rng, ".", 25)) {
            let (workspace, before) = (rig.open("run"), rig.files());
            let (mut start, mut expected) = (Start::default(), before.clone());
            for _ in 0..if seed == 0 { 12 } else { 4 } {
                let script =
                    format!("{LIST}; echo THEN; {}{LIST}", random_script(&mut rng, ".", 8));
                let (changes, output) = workspace.work_from(start, &[], &script);
                let (shown, left) = output.split_once("THEN\n").unwrap();
                assert_eq!(shown, expected, "seed {seed} in {}", rig.tier);
                expected = left.into();
                start = match rng.u8(..4) {
                    0 => Start { carry: Some(changes), ..start },
                    _ => Start { tree: workspace.accept(start.tree, changes), ..Start::default() },
                };
            }
            let tree = start.carry.map_or(start.tree, |changes| changes.tree());
            assert_eq!(rig.files(), before);

            let workspace = rig.open("run");
            fs::write(rig.root.path().join("patch"), workspace.diff_tree(&tree).unwrap()).unwrap();
            let patched = rig.sh(&format!(
                "cp -a . ../patched; cd ../patched; find . -mindepth 1 -type d -empty -delete
                 git apply --allow-empty --whitespace=nowarn ../patch; {LIST}"
            ));
            assert_eq!(
                without_folders(&patched),
                without_folders(&expected),
                "seed {seed} in {}",
                rig.tier
            );

            workspace.landed(tree);
            assert_eq!(rig.files(), expected, "seed {seed} in {}", rig.tier);
            assert!(matches!(workspace.undo().unwrap(), Landed::Done(_)));
            assert_eq!(rig.files(), before, "seed {seed} in {}", rig.tier);
        }
    }
}

#[test]
fn work_in_different_folders_merges_in_any_order() {
    for seed in 0..2 {
        let mut rng = Rng::with_seed(seed);
        let tops = ["x", "y/1", "y/2"];
        let furnish = tops.map(|top| random_script(&mut rng, top, 10)).concat();
        let scripts = tops.map(|top| random_script(&mut rng, top, 10));
        let expected = Rig::new(Tier::Off, &(furnish.clone() + &scripts.concat())).files();
        for rig in each_kind(&furnish) {
            let workspace = rig.open("run");
            let mut work = scripts.each_ref().map(|script| workspace.work(BARE, script));
            rng.shuffle(&mut work);
            let tree = work.into_iter().fold(BARE, |tree, changes| workspace.accept(tree, changes));
            assert_eq!(workspace.look(tree, LIST), expected, "seed {seed} in {}", rig.tier);
            workspace.landed(tree);
            assert_eq!(rig.files(), expected, "seed {seed} in {}", rig.tier);
        }
    }
}

#[test]
fn work_on_the_same_names_merges_into_a_tree_that_lands_as_it_is_shown() {
    for seed in 0..12 {
        let mut rng = Rng::with_seed(seed);
        for rig in each_kind(&random_script(&mut rng, ".", 15)) {
            let workspace = rig.open("run");
            let [first, second] =
                [(); 2].map(|()| workspace.work(BARE, &random_script(&mut rng, ".", 5)));
            let tree = match workspace.merge(&first.tree(), &second).unwrap() {
                Merge::Clean(tree) => tree,
                Merge::Conflict { marked, .. } => marked.tree(),
            };
            let shown = workspace.look(tree, LIST);
            workspace.landed(tree);
            assert_eq!(rig.files(), shown, "seed {seed} in {}", rig.tier);
        }
    }
}
