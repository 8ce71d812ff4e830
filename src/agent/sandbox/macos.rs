//! The sandbox on macOS. `sandbox-exec` denies, and since the agent has no network of its own,
//! variables and two injected modules lead it to the gateway. What they miss is denied.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use super::variables::write_python;
use crate::gateway::Policy;

const PROGRAM: &str = "/usr/bin/sandbox-exec";
const PROXIES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];

pub(crate) struct Profile {
    /// All but the session's own ports.
    text: String,
    /// The one folder that the agent may write to.
    temporary: PathBuf,
    /// Those of allowed services that are not on the web's ports. It can open no single host.
    open_ports: Vec<u16>,
}

impl Profile {
    pub(super) fn new(policy: &Policy, real: &[PathBuf]) -> io::Result<Self> {
        let profile = Self::write(policy, real)?;
        let words = ["-p", &profile.text, "/usr/bin/true"];
        let tried = Command::new(PROGRAM).args(words).output()?;
        if !tried.status.success() {
            let said = String::from_utf8_lossy(&tried.stderr);
            return Err(io::Error::other(said.trim().to_owned()));
        }
        Ok(profile)
    }

    fn write(policy: &Policy, real: &[PathBuf]) -> io::Result<Self> {
        let ours = policy.authority.folder();
        write_python(ours, "uvloop.py", include_str!("inject/uvloop.py"))?;
        write_python(ours, "aiodns.py", "raise ImportError\n")?;
        fs::create_dir(ours.join("tmp"))?;
        let temporary = ours.join("tmp").canonicalize()?;

        let mut text = String::from(
            "(version 1) (allow default) (deny network-outbound) (deny file-write*) (deny appleevent-send)\n\
             (allow file-write* (literal \"/dev/null\") (literal \"/dev/tty\") (regex #\"^/dev/fd/\"))\n",
        );
        for path in real.iter().chain([&temporary]) {
            text += &format!(
                "(allow file-write* network-outbound (subpath {}))\n",
                quoted(path)
            );
        }
        let mut open_ports = Vec::new();
        for service in &policy.allowed {
            match service.port {
                None if service.is_loopback() => text += &allow("localhost", "*"),
                Some(port) if service.is_loopback() => text += &allow("localhost", port),
                Some(port) if !service.is_on_the_web() => {
                    open_ports.push(port);
                    text += &allow("*", port);
                    text +=
                        "(allow network-outbound (literal \"/private/var/run/mDNSResponder\"))\n";
                }
                // The gateway passes these on.
                _ => {}
            }
        }
        Ok(Self {
            text,
            temporary,
            open_ports,
        })
    }

    pub(super) fn words(&self, our_ports: &[u16]) -> Vec<OsString> {
        let ours: String = our_ports.iter().map(|it| allow("localhost", it)).collect();
        vec![
            PROGRAM.into(),
            "-p".into(),
            format!("{}{ours}", self.text).into(),
        ]
    }

    pub(super) fn variables(&self, gateway: u16) -> Vec<(String, String)> {
        let ports = [gateway].into_iter().chain(self.open_ports.iter().copied());
        let ports = Vec::from_iter(ports.map(|port| port.to_string())).join(" ");
        let proxy = format!("http://127.0.0.1:{gateway}");
        let mut variables = Vec::from(PROXIES.map(|name| (name.to_owned(), proxy.clone())));
        variables.push(("STOPTEST_REDIRECT".into(), ports));
        variables.push(("TMPDIR".into(), self.temporary.display().to_string()));
        variables
    }
}

fn allow(host: &str, port: impl std::fmt::Display) -> String {
    format!("(allow network-outbound (remote ip \"{host}:{port}\"))\n")
}

fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\""))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::address::Address;
    use crate::net::tls::Authority;

    #[test]
    fn the_profile_opens_our_ports_and_what_was_allowed_and_a_path_stays_text() {
        let allowed = ["localhost:5432", "api.example", "db.example:6379"];
        let policy = Policy {
            is_sandboxed: true,
            allowed: allowed.map(|it| Address::parse(it).unwrap()).into(),
            routes: Default::default(),
            authority: Authority::new().unwrap(),
        };
        super::super::variables::write_modules(policy.authority.folder()).unwrap();
        let profile = Profile::write(&policy, &[r#"/a") (allow default"#.into()]).unwrap();
        let text = profile.words(&[50_000]).remove(2).into_string().unwrap();
        let opened = text.split("(remote ip \"").skip(1);
        let opened = Vec::from_iter(opened.filter_map(|rest| rest.split('"').next()));
        assert_eq!(opened, ["localhost:5432", "*:6379", "localhost:50000"]);
        assert!(
            text.contains(r#"(subpath "/a\") (allow default")"#),
            "{text}"
        );
    }
}
