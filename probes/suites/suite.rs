//! One published package each in Rust, Python and JavaScript, and ganger itself.

pub(crate) struct Suite {
    pub name: &'static str,
    /// Makes the folder `package`, ready to test. `$SOURCE` is ganger's own checkout.
    pub fetch: &'static str,
    /// Runs before each test, untimed and outside the sandbox.
    pub reset: &'static str,
    pub test: &'static str,
    /// The part of an output line that is one test's result, if it is one.
    pub result: fn(&str) -> Option<&str>,
    pub rounds: usize,
}

pub(crate) const SUITES: &[Suite] = &[
    Suite {
        name: "tempfile",
        fetch: "cargo init -q --lib --vcs none --name fetcher fetcher
            (cd fetcher && cargo add -q tempfile@=3.20.0 && cargo vendor -q)
            mv fetcher/vendor/tempfile package
            cd package && cargo test -q --no-run",
        reset: "true",
        test: "cargo test --offline --no-fail-fast --tests",
        result: |line| (line.starts_with("test ") && line.contains(" ... ")).then_some(line),
        rounds: 3,
    },
    Suite {
        name: "click",
        fetch: "python3 -m pip download -q --no-deps --no-binary click click==8.1.8
            tar xf click-8.1.8.tar.gz --no-same-owner && mv click-8.1.8 package
            cd package && python3 -m venv .venv && .venv/bin/pip install -q -e . pytest==8.3.5",
        reset: "true",
        test: ".venv/bin/pytest -rA -q",
        result: |line| {
            let verdicts = ["PASSED ", "FAILED ", "ERROR ", "SKIPPED ", "XFAIL "];
            verdicts.iter().any(|verdict| line.starts_with(verdict)).then_some(line)
        },
        rounds: 3,
    },
    Suite {
        name: "qs",
        fetch: "npm pack --silent qs@6.14.0 && tar xf qs-6.14.0.tgz --no-same-owner
            cd package && npm pkg delete devDependencies
            npm install --silent --ignore-scripts tape@5.9.0 es-value-fixtures@1 for-each@0.3 \
                has-bigints@1 has-override-mistake@1 has-property-descriptors@1 has-proto@1 \
                has-symbols@1 iconv-lite@0.5 mock-property@1 object-inspect@1 safer-buffer@2",
        reset: "true",
        test: "npx tape 'test/**/*.js'",
        result: |line| (line.starts_with("ok ") || line.starts_with("not ok ")).then_some(line),
        rounds: 3,
    },
    Suite {
        name: "ganger",
        fetch: r#"git clone -q "$SOURCE" package && cd package && cargo fetch -q"#,
        reset: "rm -rf target",
        test: "cargo build --offline 2>&1 && target/debug/ganger --version",
        result: |line| {
            let built = line.trim_start().strip_prefix("Compiling ");
            built.and_then(|name| name.split(" (").next()).or(line.strip_prefix("ganger "))
        },
        rounds: 1,
    },
];
