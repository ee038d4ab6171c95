//! The `allow-net` setting.

use std::net::IpAddr;
use std::path::Path;

use crate::forward::Forward;
use crate::target::{Host, Target};

/// Where Cargo, pip, npm, Go and Maven download from.
const REGISTRIES: &[&str] = &[
    "crates.io",
    "index.crates.io",
    "static.crates.io",
    "pypi.org",
    "files.pythonhosted.org",
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "proxy.golang.org",
    "sum.golang.org",
    "repo.maven.apache.org",
    "repo1.maven.org",
];

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Allowed {
    rules: Vec<Rule>,
    forwards: Vec<Forward>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Rule {
    hosts: Hosts,
    /// `None` allows every port.
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Hosts {
    One(Host),
    /// Holds the domain with a leading dot.
    Under(String),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`allow-net` cannot take {rule:?}: {fix}")]
pub struct RuleError {
    rule: String,
    fix: &'static str,
}

impl Allowed {
    pub fn parse(rules: &[String]) -> Result<Self, RuleError> {
        let mut allowed = Self::default();
        for rule in rules {
            allowed.add(rule.trim()).map_err(|fix| RuleError { rule: rule.clone(), fix })?;
        }
        Ok(allowed)
    }

    /// The ports and sockets of the host that a sandbox has at the same address, each once.
    pub fn forwards(&self) -> &[Forward] {
        &self.forwards
    }

    /// Whether any host can be reached through the proxy.
    pub fn has_hosts(&self) -> bool {
        !self.rules.is_empty()
    }

    pub(crate) fn permits(&self, target: &Target) -> bool {
        self.rules.iter().any(|rule| {
            let host = match (&rule.hosts, &target.host) {
                (Hosts::One(host), wanted) => host == wanted,
                (Hosts::Under(domain), Host::Name(name)) => name.ends_with(domain),
                (Hosts::Under(_), Host::Local | Host::Address(_)) => false,
            };
            host && rule.port.is_none_or(|port| port == target.port)
        })
    }

    fn add(&mut self, text: &str) -> Result<(), &'static str> {
        if text.eq_ignore_ascii_case("registries") {
            let hosts = REGISTRIES.iter().map(|&name| Hosts::One(Host::Name(name.into())));
            self.rules.extend(hosts.map(|hosts| Rule { hosts, port: Some(443) }));
        } else if let Some(path) = text.strip_prefix("unix:").map(Path::new) {
            if !path.is_absolute() {
                return Err("give the socket's whole path, as in unix:/run/db.sock");
            }
            self.add_forward(Forward::Unix(path.into()));
        } else {
            let rule = Rule::parse(text)?;
            if rule.hosts == Hosts::One(Host::Local) {
                let port = rule.port.ok_or("name the port, as in localhost:5432")?;
                self.add_forward(Forward::Port(port));
            }
            self.rules.push(rule);
        }
        Ok(())
    }

    fn add_forward(&mut self, forward: Forward) {
        if !self.forwards.contains(&forward) {
            self.forwards.push(forward);
        }
    }
}

impl Rule {
    fn parse(text: &str) -> Result<Self, &'static str> {
        const FORMS: &str =
            "write HOST, HOST:PORT, *.DOMAIN, localhost:PORT, unix:PATH or registries";
        if text.contains('/') {
            return Err("name a host, with no scheme or path, as in example.com");
        }
        if let Ok(address) = text.parse::<IpAddr>() {
            return Ok(Self { hosts: Hosts::One(address.into()), port: None });
        }
        let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((host, port)) => {
                let port = port.parse().ok().filter(|port| *port != 0);
                (host, Some(port.ok_or("a port is a number from 1 to 65535")?))
            }
            None => (text, None),
        };
        let hosts = match host.strip_prefix("*.").map(Host::parse) {
            Some(Some(Host::Name(domain))) => Hosts::Under(format!(".{domain}")),
            Some(_) => return Err(FORMS),
            None => Hosts::One(Host::parse(host).ok_or(FORMS)?),
        };
        Ok(Self { hosts, port })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permits(rule: &str, host: &str, port: u16) -> bool {
        let target = Target { host: Host::parse(host).unwrap(), port };
        Allowed::parse(&[rule.into()]).unwrap().permits(&target)
    }

    #[test]
    fn a_rule_allows_what_it_names() {
        for (rule, host, port) in [
            ("Example.test", "EXAMPLE.test.", 22),
            ("example.test:8443", "example.test", 8443),
            ("*.example.test", "a.b.example.test", 443),
            ("bücher.test", "xn--bcher-kva.test", 443),
            ("127.0.0.1:5432", "localhost", 5432),
            ("2001:db8::1", "[2001:db8::1]", 443),
            ("registries", "index.crates.io", 443),
        ] {
            assert!(permits(rule, host, port), "{rule}");
        }
    }

    #[test]
    fn a_rule_allows_nothing_that_merely_looks_alike() {
        for (rule, host, port) in [
            ("example.test", "www.example.test", 443),
            ("example.test", "example.test.other.test", 443),
            ("example.test:8443", "example.test", 443),
            ("*.example.test", "example.test", 443),
            ("*.example.test", "badexample.test", 443),
            ("localhost:5432", "localhost", 5433),
            ("registries", "crates.io", 22),
        ] {
            assert!(!permits(rule, host, port), "{rule} lets {host}:{port} through");
        }
    }

    #[test]
    fn ports_and_sockets_of_the_host_are_forwarded_once() {
        let rules = ["localhost:5432", "[::1]:5432", "unix:/run/db.sock", "example.test:1"];
        assert_eq!(
            Allowed::parse(&rules.map(String::from)).unwrap().forwards(),
            [Forward::Port(5432), Forward::Unix("/run/db.sock".into())]
        );
    }

    #[test]
    fn a_bad_rule_is_refused_with_its_fix() {
        for (rule, fix) in [
            ("localhost", "name the port"),
            ("https://example.test/", "no scheme"),
            ("example.test:0", "1 to 65535"),
            ("*", "*.DOMAIN"),
            ("unix:db.sock", "whole path"),
        ] {
            let error = Allowed::parse(&[rule.into()]).unwrap_err().to_string();
            assert!(error.contains(rule) && error.contains(fix), "{error}");
        }
    }
}
