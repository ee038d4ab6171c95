//! The files in `prices/` are cut from the price library's own table.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use genai_prices::{Calculator, PriceRequest, Usage, UsageKey};
use serde_json::Value;

const OF_A_PROVIDER: [&str; 4] = ["id", "name", "api_pattern", "fallback_model_providers"];
const OF_A_MODEL: [&str; 4] = ["id", "match", "prices", "context_window"];

#[test]
fn the_lists_are_the_librarys_and_give_its_prices() {
    let json = fs::read(library_folder().join("data/prices.json")).unwrap();
    let (table, whole) = (serde_json::from_slice(&json).unwrap(), Calculator::from_json(&json));
    let whole = whole.unwrap();
    let mut stale = Vec::new();

    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("prices")).unwrap() {
        let file = file.unwrap().path();
        let name = file.file_name().unwrap().to_str().unwrap();
        let Some(provider) = name.strip_suffix(".json") else { continue };
        let list = cut(&table, provider);
        assert_same_prices(provider, &Calculator::from_json(&list).unwrap(), &whole);
        if fs::read_to_string(&file).unwrap() != list {
            fs::write(&file, list).unwrap();
            stale.push(file);
        }
    }

    assert!(stale.is_empty(), "these were out of date, and are now written again: {stale:?}");
}

fn library_folder() -> PathBuf {
    let flags = ["--format-version", "1", "--locked", "--filter-platform", "host-tuple"];
    let cargo = Command::new(env!("CARGO")).arg("metadata").args(flags).output().unwrap();
    assert!(cargo.status.success(), "{}", String::from_utf8_lossy(&cargo.stderr));
    let metadata: Value = serde_json::from_slice(&cargo.stdout).unwrap();
    let manifest = &find(&metadata["packages"], "name", "genai-prices")["manifest_path"];
    Path::new(manifest.as_str().unwrap()).parent().unwrap().into()
}

/// The provider and then those whose models it also serves, with a line for each model.
fn cut(table: &Value, id: &str) -> String {
    let provider = find(table, "id", id);
    let others = items(&provider["fallback_model_providers"]).iter();
    let others = others.map(|id| find(table, "id", id.as_str().unwrap()));
    let written = Vec::from_iter([provider].into_iter().chain(others).map(|provider| {
        let model = |model| format!("{{{}}}", fields(model, &OF_A_MODEL));
        let models = Vec::from_iter(items(&provider["models"]).iter().map(model)).join(",\n");
        format!("{{{},\"models\":[\n{models}\n]}}", fields(provider, &OF_A_PROVIDER))
    }));
    format!("[{}]\n", written.join(",\n"))
}

fn fields(object: &Value, names: &[&str]) -> String {
    let field = |name: &&str| Some(format!("\"{name}\":{}", object.get(name)?));
    Vec::from_iter(names.iter().filter_map(field)).join(",")
}

fn assert_same_prices(provider: &str, part: &Calculator, whole: &Calculator) {
    let models = whole.providers().flat_map(|provider| provider.models());
    // The large count is past every tier's start.
    for (model, tokens) in models.zip([1e3, 5e6].into_iter().cycle()) {
        let usage = Usage::from([
            (UsageKey::INPUT_TOKENS, 7.0 * tokens),
            (UsageKey::CACHE_READ_TOKENS, 3.0 * tokens),
            (UsageKey::CACHE_WRITE_TOKENS, 2.0 * tokens),
            (UsageKey::OUTPUT_TOKENS, tokens),
        ]);
        let request = PriceRequest::new(model.id(), &usage).with_provider_id(provider);
        let request = request.with_timestamp(std::time::SystemTime::now());
        let price = |list: &Calculator| list.calculate(&request).ok().map(|it| it.total_price);
        assert_eq!(price(part), price(whole), "{provider}/{}", model.id());
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn find<'a>(list: &'a Value, key: &str, value: &str) -> &'a Value {
    items(list).iter().find(|item| item[key] == value).unwrap_or_else(|| panic!("no {value}"))
}
