use ganger_testkit::*;

/// The README's first command, in a fresh clone.
#[test]
fn the_tour_merges_passes_its_check_shows_a_refusal_and_leaves_the_checkout_clean() {
    for project in each_tier_and_user!() {
        project.commit(&[
            ("examples/tour.yaml", include_str!("../../examples/tour.yaml")),
            ("examples/bakery/menu.md", include_str!("../../examples/bakery/menu.md")),
            ("examples/bakery/check.sh", include_str!("../../examples/bakery/check.sh")),
        ]);

        let run = project.ganger(&["run", "examples/tour.yaml"]);

        assert_contains!(run.ok(), "5 things to eat");
        assert_contains!(run.stderr(), "rival-bakery.invalid");
        let replay = project.ganger(&["show", "--json"]);
        replay.event(json!({"type": "denied", "what": "net", "task": "phone-home"}));
        replay.event(json!({"type": "run_end", "verdict": "verified", "applied": false}));
        assert_contains!(project.ganger(&["diff"]).ok(), "+- Sourdough", "+- Plum cake");
        assert_eq!(project.sh("git status --short --ignored"), "");
    }
}
