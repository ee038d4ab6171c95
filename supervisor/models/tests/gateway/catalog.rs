//! From names and keys to models.

use ganger_models::{KeySource, ModelError};
use ganger_protocol::value::Wire;
use ganger_testkit::*;

use crate::rig::{Rig, catalog, model_at};

#[test]
fn one_key_is_all_the_set_up() {
    for (provider, priced) in [
        ("anthropic", true),
        ("openai", true),
        ("deepseek", true),
        ("glm", true),
        ("zai", true),
        ("kimi", true),
        ("gemini", true),
        ("openrouter", true),
        ("qwen", false),
        ("step", false),
    ] {
        let variable = format!("{}_API_KEY", provider.to_uppercase());
        let catalog = catalog(json!({}), json!({}), &[], &[(&variable, KEY)]);
        let model = &catalog.resolve_all(&[]).unwrap()[0];
        assert_eq!((model.provider(), model.is_priced()), (provider, priced));
        assert_eq!(model.key_origin().unwrap().source, KeySource::Dotenv);
        assert!(model.window() > 128_000 && catalog.key_variables().contains(&variable));
    }
}

#[test]
fn the_environments_key_comes_before_the_projects_and_a_blank_one_is_none() {
    let env = [("ANTHROPIC_API_KEY", " "), ("DEEPSEEK_API_KEY", KEY)];
    let catalog = catalog(json!({}), json!({}), &env, &[("OPENAI_API_KEY", KEY)]);
    assert!(catalog.default_model().unwrap().starts_with("deepseek/"));
}

#[test]
fn what_is_missing_is_named_with_its_fix() {
    let url = "http://localhost:1/v1";
    for (settings, name, fix) in [
        (json!({}), "gpt-5", "PROVIDER/ID"),
        (json!({}), "opnai/gpt-5", "openai, deepseek"),
        (json!({}), "kimi/k", "KIMI_API_KEY or MOONSHOT_API_KEY"),
        (json!({}), "step/s", "STEP_API_KEY holds a space"),
        (json!({}), "openai-compatible/m", "--base-url"),
        (json!({"base-url": "localhost:1"}), "openai-compatible/m", "http or https"),
        (json!({"base-url": url, "max-cost": 1}), "ollama/m", "[prices.\"ollama/m\"]"),
        (json!({}), "ollama/paid-to-use", "none below 0"),
    ] {
        let tables = json!({"prices": {"ollama/paid-to-use": {"input": -1, "output": 1}}});
        let catalog = catalog(settings, tables, &[("STEP_API_KEY", "two words")], &[]);
        assert_contains!(catalog.resolve(name).unwrap_err().to_string(), fix);
    }
    let nothing = catalog(json!({}), json!({}), &[], &[]);
    assert_eq!(nothing.resolve_all(&[]).unwrap_err(), ModelError::NoModel);
}

#[test]
fn a_fallback_gets_neither_the_first_models_key_nor_its_settings() {
    let settings = json!({"model": "openai-compatible/m,ollama/o,kimi/k", "context-window": 9000});
    let catalog = catalog(settings, json!({}), &[("GANGER_API_KEY", KEY)], &[]);
    let local = catalog.resolve("Ollama/o").unwrap();
    assert!(local.key_origin().is_none() && local.window() != 9000);
    assert!(matches!(catalog.resolve("kimi/k"), Err(ModelError::NoKey { .. })));
}

#[tokio::test]
async fn a_provider_of_the_users_own_has_its_key_wires_and_limits() {
    let mut rig = Rig::new("chat", [say("Hello.")]);
    let tables = json!({
        "providers": {"corp": {
            "base-url": rig.server.url(), "wire": "responses", "key-variable": "CORP_KEY",
            "endpoints": {"messages": rig.server.url()},
        }},
        "models": {"corp/team/big": {"output-limit": "7k", "images": true}},
    });
    let model =
        catalog(json!({}), tables, &[("CORP_KEY", KEY)], &[]).resolve("corp/team/big").unwrap();
    assert!(model.images() && model.wires().eq([Wire::Responses, Wire::Messages]));
    rig.terms.models = vec![model];
    rig.turn().await.unwrap();
    let request = rig.last();
    assert_eq!((request.key(), request.output_limit()), (Some(KEY), Some(7000)));
    assert_eq!((&request.body["model"], rig.spent().cost), (&json!("team/big"), None));
}

#[tokio::test]
async fn a_base_url_is_understood_as_people_paste_it() {
    let mut rig = Rig::new("chat", [say("Hello.")]);
    for end in ["/", "/chat/completions", "/messages/ "] {
        rig.terms.models = vec![model_at(&(rig.server.url() + end), "m", json!({}))];
        rig.turn().await.unwrap();
        assert_eq!(rig.last().path, "/v1/chat/completions");
    }
}

#[tokio::test]
async fn a_listed_model_is_priced_by_the_library_with_its_cache_rates_and_tiers() {
    for (input, dollars) in [(1000, 0.003 + 0.015 + 0.0003 + 0.00375), (300_000, 1.8306)] {
        let tokens = Tokens { input, output: 1000, cache_read: 1000, cache_write: 1000 };
        let mut rig = Rig::new("messages", [say("Hello.").tokens(tokens)]);
        let settings = json!({"base-url": rig.server.url()});
        let catalog = catalog(settings, json!({}), &[("ANTHROPIC_API_KEY", KEY)], &[]);
        rig.terms.models = vec![catalog.resolve("anthropic/claude-sonnet-4-5-20250929").unwrap()];
        rig.turn().await.unwrap();
        assert!((rig.spent().cost.unwrap() - dollars).abs() < 1e-9, "{:?}", rig.spent());
    }
}

#[test]
fn where_each_key_could_go_is_known_before_any_call() {
    let tables = json!({"providers": {"mine": {"base-url": "http://localhost:1", "wire": "chat", "key-variable": "STEP_API_KEY"}}});
    let destinations = catalog(json!({}), tables, &[("STEP_API_KEY", KEY)], &[]).key_destinations();
    let addresses: Vec<_> = destinations.iter().map(|(_, address)| address).collect();
    assert_eq!(
        addresses,
        ["http://localhost:1/chat/completions", "https://api.stepfun.com/v1/chat/completions"]
    );
}
