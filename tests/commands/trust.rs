//! What a cloned project can and cannot set. Where a provider's own endpoint is in play, the command
//! is `exec`, which calls no model.

use ganger_testkit::*;

const CONFIG: &str = ".ganger/config.toml";

#[test]
fn a_project_needs_trust_to_widen_the_sandbox_or_raise_a_limit() {
    let project = project!();
    project.unset_env("GANGER_SANDBOX");
    let schema = project.outside.write("schema.json", "{}");
    project.sh(&format!("ln -s {schema} link.json"));
    for (config, concern) in [
        ("allow-read = '../outside'", "allow-read"),
        ("allow-write = '../outside'", "allow-write"),
        ("allow-net = 'registries'", "allow-net"),
        ("env = 'DECOY_SECRET'", "DECOY_SECRET"),
        ("sandbox = 'off'", "sandbox"),
        ("output-schema = 'link.json'", "output-schema"),
        ("keep-for = '1s'", "keep-for"),
        ("max-cost = 21", "raise max-cost"),
        ("timeout = '2h'", "raise timeout"),
        ("[workers.mine]\ncommand = ['true']", "worker \"mine\""),
        ("[prices.'openai/m']\ninput = 0\noutput = 0", "price"),
    ] {
        project.write(CONFIG, config);
        project.exec("true", &[]).refused(&[concern, "ganger trust"]);
    }
    project.write(CONFIG, "");
    project.write(".env", "GANGER_MAX_TURNS=501");
    project.exec("true", &[]).refused(&["raise max-turns"]);
}

#[test]
fn a_project_may_narrow_what_the_user_allows() {
    let project = project!();
    project.configure("max-tokens = '1M'\nenv = ['LANG', 'DECOY_SECRET']");
    project.write("schema.json", "{}");
    project.write(CONFIG, "max-tokens = '900k'\nmax-time = '1h'\nenv = 'LANG'\njobs = 2");
    assert_eq!(project.exec("echo $DECOY_SECRET", &[]).ok(), "\n");
    project.write(CONFIG, "max-tokens = '2M'");
    project.exec("true", &[]).refused(&["raise max-tokens"]);
    // The flag wins, so the project's value does nothing.
    project.exec("true", &["--max-tokens", "5k"]).ok();
}

#[test]
fn trust_lasts_until_the_settings_change() {
    let project = project!();
    let look = || project.exec("echo $DECOY_SECRET", &[]);
    project.write(CONFIG, "env = 'DECOY_SECRET'");
    assert_contains!(project.exec("echo $DECOY_SECRET", &["--trust"]).ok(), SECRET);
    look().refused(&["is not trusted"]);

    assert_contains!(project.ganger(&["trust"]).stderr(), "DECOY_SECRET");
    project.append(CONFIG, "\n# A comment.\n");
    project.write(".env", "OTHER=1");
    assert_contains!(look().ok(), SECRET);

    project.write(".env", "GANGER_ALLOW_READ=~");
    look().refused(&["has changed", "allow-read"]);
    project.write(".env", "");
    project.ganger(&["trust", "--revoke"]).ok();
    look().refused(&["is not trusted"]);
}

#[test]
fn a_project_cannot_choose_where_the_users_key_goes() {
    let (project, decoy) = (project!(), Decoy::start());
    let url = decoy.url();
    project.set_env("OPENAI_API_KEY", KEY);
    for (config, variable) in [
        (format!("base-url = '{url}'"), "OPENAI_API_KEY"),
        (format!("[providers.OpenAI]\nendpoints.messages = '{url}'"), "OPENAI_API_KEY"),
        (
            format!("[providers.own]\nbase-url = '{url}'\nkey-variable = 'DECOY_SECRET'"),
            "DECOY_SECRET",
        ),
    ] {
        project.write(CONFIG, config);
        project.exec("true", &[]).refused(&[&format!("send {variable} from the environment")]);
    }

    project.unset_env("OPENAI_API_KEY").set_env("GANGER_API_KEY", KEY);
    project.configure(&format!("model = 'own/m'\n[providers.own]\nbase-url = '{url}'"));
    project.write(CONFIG, "model = 'deepseek/m'");
    project.exec("true", &[]).refused(&["send GANGER_API_KEY", "deepseek"]);
    project.write(CONFIG, "model = 'own/larger'");
    project.exec("true", &[]).ok();
}

#[test]
fn a_config_cannot_take_the_key_that_the_user_put_in_dotenv() {
    let (project, model) = (project!(), Model::start(|_| say("Done.")));
    project.write(CONFIG, format!("model = 'openai-compatible/m'\nbase-url = '{}'", model.url()));
    project.write(".env", format!("GANGER_API_KEY={KEY}"));
    project.ask(&[]).refused(&["send GANGER_API_KEY from .env"]);
    assert!(model.requests().is_empty());
}

#[test]
fn a_dotenv_with_its_own_key_and_endpoint_just_works() {
    let (project, model) = (project!(), Model::start(|_| say("Done.")));
    let dotenv = |key: &str| {
        let ours = format!("GANGER_MODEL=openai-compatible/m\nGANGER_BASE_URL={}", model.url());
        project.write(
            ".env",
            format!("[other]\nOWNER=O'Neil\n{ours}\nexport GANGER_API_KEY=\"{key}\""),
        );
    };
    project.set_env("ANTHROPIC_API_KEY", "for-other-projects");
    dotenv(KEY);
    project.ask(&[]).ended("unverified");
    assert_eq!(model.last(Role::Worker).key(), Some(KEY));

    dotenv("${ANTHROPIC_API_KEY}");
    project.ask(&[]).ended("unverified");
    assert_eq!(model.last(Role::Worker).key(), Some("${ANTHROPIC_API_KEY}"));
}

#[test]
fn a_virtualenv_named_dotenv_is_no_obstacle() {
    let project = project!();
    project.write(".env/pyvenv.cfg", "home = /usr/bin");
    project.exec("true", &[]).ok();
}
