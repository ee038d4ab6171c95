//! Finds what looks like a secret in a text, so that it is not logged, remembered or shown.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

/// A shorter value would match ordinary words.
const SHORTEST: usize = 8;

/// Where a pattern has a group, only the group is secret. A branch without it passes over prose.
static SHAPES: [Shape; 14] = [
    Shape::new(
        "sk- k_live_ gho_ ghp_ ghs_ ghu_ ghr_ github_pat_ glpat- xox hf_ aiza",
        r"\b(?:sk-|[sr]k_live_|gh[opsur]_|github_pat_|glpat-|xox[abprs]-|hf_|AIza)[\w-]{16,}",
    ),
    Shape::new("akia asia", r"\bA[KS]IA[A-Z0-9]{16}\b"),
    Shape::new("eyj", r"\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*"),
    Shape::new(
        "-----begin",
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|\z)",
    ),
    Shape::new("authorization:", r"(?i:authorization: (?:bearer|basic|token)) +([\w.~+/=-]{12,})"),
    Shape::new(
        "bearer",
        r"(?i:bearer) +(?:[A-Za-z][a-z-]{0,19}\.?(?:[\s,;)]|\z)|([\w.~+/=-]{12,}))",
    ),
    Shape::new("://", r"://[^\s/:@]*:([^\s/@]+)@"),
    Shape::new(
        "key secret token",
        concat!(
            r#"(?:(?i:(?:api|access|secret|private)[_-]?key|secret|token)|_KEY)["']?[ \t]*"#,
            r#"(?::[ \t]*[A-Za-z][a-z-]*,? \b|[=:][ \t]*["']?([^\s"'&,;$<(]{6,}))"#,
        ),
    ),
    // Unlike a key, a password may well be a plain word.
    Shape::new(
        "passw passphrase _pass _pwd",
        r#"(?i:passw(?:or)?d|passphrase|_pass|_pwd)["']?[ \t]*[=:][ \t]*["']?([^\s"'&,;$<(]{6,})"#,
    ),
    Shape::new("password", r"(?i:password is) +([A-Za-z]+\d{3}\S*)"),
    // In lower case most keys are a table's or a cache's, so the value must have a digit.
    Shape::new("_key -key", r#"[_-]key["']?[ \t]*[=:][ \t]*["']?([\w+/-]*\d[\w+/=-]{8,})"#),
    Shape::new(
        "curl",
        r#"\bcurl\b(?:\\\n|[^\n|;])*?\s(?:-[a-zA-Z]*u|--user|--proxy-user)[ =]*["']?[^\s:]*:([^\s"'$]+)"#,
    ),
    Shape::new("mysql sshpass", r#"(?:\bmysql\w*[^\n|;&]*? -p|\bsshpass -p *)["']?([^\s"'$]+)"#),
    Shape::new("--password --token --api-key", r"--(?:password|token|api-key) +([^\s$-]\S*)"),
];

/// Its pattern is compiled only once a text has one of its cues, as most never do.
struct Shape {
    /// Words in lower case. Every match holds one of them.
    cues: &'static str,
    pattern: &'static str,
    compiled: OnceLock<Regex>,
}

impl Shape {
    const fn new(cues: &'static str, pattern: &'static str) -> Self {
        Self { cues, pattern, compiled: OnceLock::new() }
    }

    fn regex(&self) -> &Regex {
        let compile = || RegexBuilder::new(self.pattern).unicode(false).build();
        self.compiled.get_or_init(|| compile().expect("the patterns are valid"))
    }
}

/// The default knows secrets by their shape alone.
#[derive(Default)]
pub struct Secrets {
    values: Vec<String>,
}

impl Secrets {
    pub const MASK: &str = "[masked]";

    /// Also knows the values of those `variables` whose names mark them as secret.
    pub fn among<'a>(variables: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let secret =
            |(name, value): &(&String, &String)| Self::is_name(name) && value.len() >= SHORTEST;
        Self { values: variables.into_iter().filter(secret).map(|(_, it)| it.clone()).collect() }
    }

    /// Whether a variable or field of this name holds a secret.
    pub fn is_name(name: &str) -> bool {
        const ENDS: &[&str] = &[
            "_key",
            "-key",
            "apikey",
            "token",
            "secret",
            "password",
            "passwd",
            "passphrase",
            "_pass",
            "_pwd",
            "authorization",
        ];
        let name = name.to_lowercase();
        ENDS.iter().any(|end| name.ends_with(end))
    }

    /// In order of their starts. They may overlap.
    pub fn find(&self, text: &str) -> Vec<Range<usize>> {
        let lower = text.to_ascii_lowercase();
        let cued = SHAPES.iter().filter(|it| it.cues.split(' ').any(|cue| lower.contains(cue)));
        let shaped = cued.flat_map(|shape| shape.regex().captures_iter(text.as_bytes()));
        let shaped = shaped.filter_map(|groups| Some(groups.get(groups.len() - 1)?.range()));
        let known = self.values.iter().flat_map(|value| text.match_indices(value));
        let mut found: Vec<_> = shaped.chain(known.map(|(at, it)| at..at + it.len())).collect();
        found.sort_by_key(|range| range.start);
        found
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let (mut masked, mut done) = (String::new(), 0);
        for secret in self.find(text) {
            if secret.start >= done {
                masked.extend([&text[done..secret.start], Self::MASK]);
            }
            done = done.max(secret.end);
        }
        if done == 0 { text.into() } else { (masked + &text[done..]).into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_by_shape_and_by_value_and_the_rest_stays() {
        let variables = [("MY_KEY", "plain-decoy"), ("HOME", "/home/decoy")];
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned()));
        let secrets = Secrets::among(variables.iter().map(|(name, value)| (name, value)));
        for (text, masked) in [
            ("用 plain-decoy 在 /home/decoy", "用 [masked] 在 /home/decoy"),
            ("DB_PASSWORD='密码密码' make", "DB_PASSWORD='[masked]' make"),
            ("TOKEN=plain-decoy make", "TOKEN=[masked] make"),
            ("-H 'Authorization: Bearer decoy.decoy.decoy'", "-H 'Authorization: Bearer [masked]'"),
            ("psql postgres://me:decoy@db.test/a", "psql postgres://me:[masked]@db.test/a"),
            ("echo sk-decoydecoydecoydecoy", "echo [masked]"),
            ("AKIADECOYDECOYDECOY0 eyJdecoydecoy.decoy.decoy", "[masked] [masked]"),
            ("-----BEGIN EC PRIVATE KEY-----\ndecoy", "[masked]"),
            ("login --api-key decoy", "login --api-key [masked]"),
            ("task-of-the-longest-name TOKEN=$TOKEN", "task-of-the-longest-name TOKEN=$TOKEN"),
        ] {
            assert_eq!(secrets.mask(text), masked);
        }
    }

    #[test]
    fn a_value_is_masked_by_the_name_or_flag_before_it() {
        for text in [
            "STRIPE_KEY=# make",
            "stripe_key: #",
            "DB_PASS=#",
            "mysql_pwd = '#'",
            "token: # for now",
            "secret: my token=#",
            "use Bearer # here",
            "the password is #",
            "curl -u me:# https://a.test",
            "curl -s \\\n --user 'me:#'",
            "mysql -u me -p# shop",
        ] {
            let masked = text.replace('#', Secrets::MASK);
            assert_eq!(Secrets::default().mask(&text.replace('#', "decoy1234decoy")), masked);
        }
        assert_eq!(
            Secrets::default().mask("password: decoyword for it"),
            "password: [masked] for it"
        );
    }

    #[test]
    fn prose_about_secrets_holds_none() {
        for text in [
            "Use Bearer authentication for the API",
            "It takes Bearer authentication.",
            "The auth token: refreshed every hour",
            "sort_key=created_at_time",
            "docker run -u 1000:1000 --bypass=everything",
            "curl -u me:$PASS",
        ] {
            assert_eq!(Secrets::default().mask(text), text);
        }
    }
}
