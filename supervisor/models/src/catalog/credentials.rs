//! A URL in the settings may hold a password, or a key in its query. Those are never stored.

use reqwest::Url;

const HIDDEN: &str = "_hidden_";
/// The one parameter that is known to be no secret.
const API_VERSION: &str = "api-version=";

pub fn hide_credentials(written: &str) -> String {
    let Ok(mut url) = Url::parse(written) else { return written.to_owned() };
    if !url.username().is_empty() || url.password().is_some() {
        url.set_password(None).and(url.set_username(HIDDEN)).ok();
    }
    if url.query().is_some_and(|query| query.split('&').any(|it| !it.starts_with(API_VERSION))) {
        url.set_query(Some(HIDDEN));
    }
    if hides_credentials(url.as_str()) { url.into() } else { written.to_owned() }
}

/// Whether [`hide_credentials`] has taken something out of it.
pub fn hides_credentials(written: &str) -> bool {
    written.contains(HIDDEN)
}
