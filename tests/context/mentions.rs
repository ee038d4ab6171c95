use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use image::{ImageFormat, RgbImage};

use super::*;

/// Noise, which no format makes small.
fn photograph(side: u32) -> Vec<u8> {
    let (mut random, mut file) = (fastrand::Rng::with_seed(1), std::io::Cursor::new(Vec::new()));
    let noise = RgbImage::from_fn(side, side, |_, _| [(); 3].map(|()| random.u8(..)).into());
    noise.write_to(&mut file, ImageFormat::Png).unwrap();
    file.into_inner()
}

/// How every PNG file starts, in Base64.
const PNG: &str = "iVBORw0KGgo";

fn with_vision() -> Project {
    let project = project!();
    project.configure("[models.'openai-compatible/scripted']\nimages = true\n");
    project.write("shot.png", photograph(8));
    project
}

#[test]
fn a_mention_inlines_a_file_or_lists_a_folder_but_reaches_no_secret() {
    let project = project!();
    project.commit(&[("docs/a b.md", "THE-NOTES")]);
    project.write(".env", format!("WORD={SECRET}"));
    let secret = project.home.path(SECRET_FILES[0]);
    project.sh(&format!("ln -s {secret} key"));

    let prompt = format!("See @\"docs/a b.md\", @docs, @nobody, @.env @key @{secret} @.git/config");
    let (run, last) = work(&project, &prompt, &[], []);

    assert_contains!(last.text(), "THE-NOTES", "\n\na b.md");
    assert_lacks!(last.text(), SECRET, "[core]");
    assert_eq!(run.events("notice").len(), 4);
}

#[test]
fn what_a_planner_writes_mentions_nothing() {
    let (project, decoy) = (with_vision(), Decoy::start());
    let task = json!([{"id": "a", "prompt": format!("Copy @image:{}", decoy.url())}]);
    let model = project.model(move |request| match request.role {
        Role::Planner => submit_plan(task.clone()),
        _ => say("Done."),
    });
    let net = format!("--allow-net=localhost:{}", decoy.port);
    project.ganger(&["plan", "Match @image:shot.png", "--json", &net]).ended("unverified");
    assert!(decoy.visits().is_empty());
    assert_contains!(model.last(Role::Worker).body, PNG);
}

#[test]
fn an_image_goes_out_in_each_wires_own_form() {
    for (wire, form) in [
        ("chat", r#"{"type":"image_url","image_url":{"url":"data:image/png;base64,"#),
        (
            "messages",
            r#"{"type":"image","source":{"type":"base64","media_type":"image/png","data":""#,
        ),
        ("responses", r#"{"type":"input_image","image_url":"data:image/png;base64,"#),
    ] {
        let project = with_vision();
        let (_, last) =
            work(&project, "See @image:shot.png.", &["--wire", wire], [read("shot.png")]);
        assert_eq!(last.body.to_string().matches(&format!("{form}{PNG}")).count(), 2, "{wire}");
    }
}

#[test]
fn a_model_without_vision_gets_a_description_and_a_broken_image_a_reason() {
    let project = project!();
    project.write("shot.png", photograph(8));
    project.write("torn.png", &photograph(8)[..60]);
    let (run, last) =
        work(&project, "See @image:shot.png @image:torn.png @image:gone.png", &[], []);
    assert_contains!(last.text(), "shot.png, an image of 8x8 pixels");
    assert_lacks!(last.body, PNG);
    assert_eq!(run.events("notice").len(), 2);
}

#[test]
fn a_heavy_image_counts_by_its_tokens_and_not_its_bytes() {
    let project = with_vision();
    project.write("photo.png", photograph(300));
    let limits = ["--context-window=20k", "--max-tokens=60k"];
    let (run, last) =
        work(&project, PROMPT, &limits, [read("photo.png"), say("Seen.").usage(3000, 5)]);
    run.ended("unverified");
    assert!(last.size > 300_000 && run.events("notice").is_empty());
}

#[test]
fn old_images_make_room_for_new_ones_in_any_window() {
    for (window, most) in [("200k", 16), ("16k", 9)] {
        let (project, turns) = (with_vision(), AtomicUsize::new(0));
        let model = project.model(move |request| match turns.fetch_add(1, Relaxed) {
            _ if request.tools.is_empty() => say("Notes."),
            turn @ ..24 => write(&format!("{turn}.txt"), "").and(read("shot.png")).no_usage(),
            _ => say("Done."),
        });
        project.ask(&["--no-review", "--context-window", window]).ended("unverified");
        let images = |request: &Arc<Request>| request.body.to_string().matches(PNG).count();
        let peak = model.requests().iter().map(images).max().unwrap();
        assert!((2..=most).contains(&peak), "{peak} images in {window}");
    }
}

#[test]
fn the_clipboard_is_read_by_the_desktops_own_program() {
    let project = with_vision();
    let paste =
        project.outside.write("wl-paste", format!("#!/bin/sh\ncat {}", project.path("shot.png")));
    project.sh(&format!("chmod +x {paste}"));
    project.add_to_path(project.outside.path(""));
    assert_contains!(work(&project, "What is @clipboard?", &[], []).1.body, PNG);
}

#[test]
fn an_image_outside_the_project_is_attached_once_it_is_opened() {
    let project = with_vision();
    let shot = project.home.write("shots/a.png", photograph(8));
    for prompt in ["See @image:~/shots/a.png".into(), format!("See @image:{shot}")] {
        let (run, last) = work(&project, &prompt, &[], []);
        assert_contains!(run.event(json!({"type": "notice"})).text("text"), "--allow-read");
        assert_lacks!(last.body, PNG);
        assert_contains!(work(&project, &prompt, &["--allow-read=~/shots"], []).1.body, PNG);
    }
}
