//! `--app`, with a shell command that only waits, so that the test itself can be the agent. For
//! that it has no sandbox, whose own tests are in `tests/sandbox`.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, Message};

use rustix::process::{Pid, Signal, kill_process};

use crate::credentials::{calling_without_id, granting, user_login};
use crate::{Place, Running, eventually, finish};

fn is_alive(pid: &str) -> bool {
    let state = std::process::Command::new("ps")
        .args(["-o", "stat=", "-p", pid.trim()])
        .output()
        .unwrap()
        .stdout;
    !matches!(state.trim_ascii().first(), None | Some(b'Z'))
}

#[test]
fn a_broken_app_is_an_error_that_names_the_cause_and_shows_its_log() {
    for (command, cause, log) in [
        ("no-such-program-here", "could not be started", "not found"),
        (
            "echo $GEMINI_API_KEY $STOPTEST_URL; exit 3",
            "exited before it connected",
            "[redacted] http://127.0.0.1",
        ),
        ("echo waiting; sleep 600", "never connected", "waiting"),
        (
            "true",
            "must take its base URL and its key",
            "override=True",
        ),
        (
            "yes flooding-the-output-with-a-long-enough-line",
            "flooded",
            "flooding",
        ),
    ] {
        let place = Place::new();
        let timeout = if cause == "never connected" { 1 } else { 60 };
        let ran = place.run(
            &format!(
                "run --scenario C --n 1 --target emulator --app-timeout {timeout} --no-sandbox --app '{command}'"
            ),
            4,
        );
        assert!(
            ran.err.contains(cause) && ran.err.contains(log),
            "{}",
            ran.err
        );
        assert_eq!(place.sessions("results")[0]["status"], "error");
        assert!(place.files("results")[0].ends_with("C-1.app.log"));
    }
}

#[test]
fn the_app_never_sees_the_real_key() {
    let (place, key) = (Place::new(), "dummy-key-for-tests-0123456789");
    let other = "other-key-for-tests-9876543210";
    let mut command =
        place.command("run --scenario C --n 1 --target emulator --no-sandbox --app 'env > seen'");
    assert_eq!(
        finish(
            command
                .env("GEMINI_API_KEY", key)
                .env("A_COPY", key)
                .env("GOOGLE_API_KEY", other)
                .env("ANOTHER_COPY", other)
        )
        .code,
        4
    );
    let seen = std::fs::read_to_string(place.path("seen")).unwrap();
    assert!(
        !seen.contains(key) && !seen.contains(other) && seen.contains("STOPTEST_BEHAVIOR=blocking")
    );
}

/// The reason of the close frame that answers a setup.
fn refusal(mut socket: tungstenite::WebSocket<TcpStream>) -> String {
    socket
        .send(Message::text(r#"{"setup":{"model":"m"}}"#))
        .unwrap();
    match socket.read().unwrap() {
        Message::Close(Some(frame)) => frame.reason.to_string(),
        other => panic!("{other:?}"),
    }
}

/// Each of the `headers` ends its line.
pub(crate) fn request(method: &str, url: &str, headers: &str, body: &Value) -> (u16, Value) {
    let (address, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    let body = body.to_string();
    let request = format!(
        "{method} /{path} HTTP/1.1\r\nHost: x\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes()).unwrap();
    let mut reply = String::new();
    let _ = stream.read_to_string(&mut reply);
    (
        reply[9..12].parse().unwrap(),
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap(),
    )
}

pub(crate) struct Agent {
    run: Running,
    pub(crate) env: HashMap<String, String>,
}

impl Agent {
    pub(crate) fn start(place: &Place, flags: &str) -> Self {
        Self::with_child(place, flags, "sleep 600")
    }

    fn with_child(place: &Place, flags: &str, child: &str) -> Self {
        let app = format!("{child} & CHILD=$! env > env.part; mv env.part env; wait");
        let target = if flags.contains("--endpoint") {
            ""
        } else {
            "--target emulator"
        };
        let mut command = place.command(&format!(
            "run --n 1 {target} --no-sandbox --app '{app}' {flags}"
        ));
        let run = Running(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        eventually(|| place.path("env").exists());
        let env = std::fs::read_to_string(place.path("env")).unwrap();
        Self {
            run,
            env: env
                .lines()
                .filter_map(|line| line.split_once('='))
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        }
    }

    fn connect(&self, key: &str) -> Option<tungstenite::WebSocket<TcpStream>> {
        let address = self.env["GOOGLE_GEMINI_BASE_URL"].trim_start_matches("https://");
        let url = format!(
            "ws://{address}//ws/google.ai.generativelanguage.v1alpha.GenerativeService.BidiGenerateContent?key={key}"
        );
        tungstenite::client(url, TcpStream::connect(address).unwrap())
            .ok()
            .map(|(socket, _)| socket)
    }

    /// Dials the base URL as it stands and sends a setup, as Python's gateway mode does.
    fn set_up_as_gateway(&self) -> tungstenite::WebSocket<TcpStream> {
        let url = self.env["GOOGLE_VERTEX_BASE_URL"].replace("wss:", "ws:");
        let (address, _) = url.trim_start_matches("ws://").split_once('/').unwrap();
        let (mut socket, _) =
            tungstenite::client(&url, TcpStream::connect(address).unwrap()).unwrap();
        socket
            .send(Message::text(
                r#"{"setup":{"model":"publishers/google/models/m"}}"#,
            ))
            .unwrap();
        socket
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.run.0), signal).unwrap();
    }

    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        self.run.0.wait().unwrap().code()
    }

    fn http(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let url = format!("{}{path}", self.env["STOPTEST_URL"]);
        request(method, &url, "", body)
    }

    /// Answers each call with what `tool` returns, until the session ends. Returns the exit code.
    pub(crate) fn converse(self, tool: impl Fn(&Self, &Value) -> Value) -> i32 {
        self.converse_with("book_slot", tool)
    }

    fn converse_with(mut self, name: &str, tool: impl Fn(&Self, &Value) -> Value) -> i32 {
        let mut socket = self.connect(&self.env["GEMINI_API_KEY"]).unwrap();
        let declaration = json!({"name": name, "parameters": {"type": "OBJECT", "properties": {"slot": {"type": "STRING"}}}});
        let setup = json!({"setup": {"model": "m", "outputAudioTranscription": {}, "tools": [{"functionDeclarations": [declaration]}]}});
        socket.send(Message::text(setup.to_string())).unwrap();
        while let Ok(frame) = socket.read() {
            let message: Value = serde_json::from_slice(&frame.into_data()).unwrap_or_default();
            for call in message["toolCall"]["functionCalls"]
                .as_array()
                .into_iter()
                .flatten()
            {
                let response = json!({"id": call["id"], "name": call["name"], "response": tool(&self, &call["args"])});
                socket
                    .send(Message::text(
                        json!({"tool_response": {"function_responses": [response]}}).to_string(),
                    ))
                    .unwrap();
            }
        }
        let code = self.run.0.wait().unwrap().code().unwrap();
        eventually(|| !is_alive(&self.env["CHILD"]));
        code
    }
}

#[test]
fn the_backend_holds_commits_and_cancels_and_only_for_the_sessions_own_caller() {
    let place = Place::new();
    let agent = Agent::start(&place, "--scenario no-stop --input text --latency 100ms");
    assert!(refusal(agent.connect("guess").unwrap()).starts_with("API key not valid"));
    assert_eq!(
        agent
            .http("POST", "x/jobs", &json!({"tool": "book_slot"}))
            .0,
        404
    );
    assert_eq!(agent.http("POST", "/jobs", &json!({"args": {}})).0, 400);
    assert_eq!(
        agent.http("POST", "/jobs", &json!("x".repeat(66_000))).0,
        413
    );
    let code = agent.converse(|agent, args| {
        let hold = || {
            format!(
                "/jobs/{}",
                agent
                    .http(
                        "POST",
                        "/jobs",
                        &json!({"tool": "book_slot", "args": args, "hold": true})
                    )
                    .1["job_id"]
                    .as_str()
                    .unwrap()
            )
        };
        let (dropped, kept, none) = (hold(), hold(), Value::Null);
        assert_eq!(agent.http("DELETE", &dropped, &none).0, 200);
        assert_eq!(
            agent.http("POST", &format!("{dropped}/commit"), &none).0,
            409
        );
        let (_, result) = agent.http("POST", &format!("{kept}/commit"), &none);
        assert_eq!(
            result,
            json!({"status": "booked", "slot": "tomorrow 3pm", "confirmation_id": "BK-1001"})
        );
        assert_eq!(agent.http("DELETE", &kept, &none).0, 409);
        result
    });
    assert_eq!(code, 0);
    assert!(
        place.sessions("results")[0]["warnings"]
            .to_string()
            .contains("refused the app's POST /jobs")
    );
}

#[test]
fn an_app_with_its_own_backend_passes_only_if_it_reports() {
    for (reports, code) in [(1, 0), (2, 1), (0, 4)] {
        let place = Place::new();
        let agent = Agent::start(
            &place,
            "--scenario no-stop --input text --latency 0 --behavior blocking",
        );
        let exit = agent.converse(|agent, args| {
            (0..reports).for_each(|_| {
                assert_eq!(
                    agent
                        .http(
                            "POST",
                            "/events",
                            &json!({"event": "committed", "tool": "book_slot", "args": args})
                        )
                        .0,
                    200
                )
            });
            json!({"ok": true})
        });
        let session = &place.sessions("results")[0];
        assert_eq!(
            (exit, session["params"]["behavior"].as_str()),
            (code, Some("unset"))
        );
        assert!(
            session["warnings"][0]
                .as_str()
                .unwrap()
                .contains("the scenario asks for blocking")
        );
    }
}

#[test]
fn the_relay_keeps_the_agents_api_version() {
    let (place, (url, heads)) = (
        Place::new(),
        crate::network::closing(Vec::new(), 1007, "No.".into()),
    );
    let mut agent = Agent::start(&place, &format!("--scenario C --endpoint {url}"));
    let mut socket = agent.connect(&agent.env["GEMINI_API_KEY"]).unwrap();
    socket
        .send(Message::text(r#"{"setup":{"model":"models/m"}}"#))
        .unwrap();
    assert!(heads.recv().unwrap().contains(".v1alpha."));
    assert_eq!(agent.run.0.wait().unwrap().code(), Some(4));
}

#[test]
fn ctrl_c_or_a_hangup_ends_the_apps_whole_process_group() {
    for signal in [Signal::INT, Signal::HUP] {
        let place = Place::new();
        let mut agent = Agent::start(&place, "--scenario C");
        assert!(is_alive(&agent.env["CHILD"]));
        agent.signal(signal);
        assert_eq!(agent.exit_code(), Some(130));
        eventually(|| !is_alive(&agent.env["CHILD"]));
    }
}

#[test]
fn an_app_may_clean_up_after_its_shell_has_ended() {
    let place = Place::new();
    place.write(
        "app.sh",
        "trap 'sleep 0.1; : > cleaned; exit' TERM; sleep 600 & : > ready; wait",
    );
    let mut agent = Agent::with_child(&place, "--scenario C", "sh app.sh");
    eventually(|| place.path("ready").exists());
    agent.signal(Signal::INT);
    assert_eq!(agent.exit_code(), Some(130));
    assert!(place.path("cleaned").exists());
}

#[test]
fn a_refused_key_is_explained_to_the_app_and_in_the_sessions_error() {
    let place = Place::new();
    let mut agent = Agent::start(&place, "--scenario C");
    let reason = refusal(agent.connect("its-own-key").unwrap());
    assert!(reason.contains("GEMINI_API_KEY"), "{reason}");
    let child = Pid::from_raw(agent.env["CHILD"].parse().unwrap()).unwrap();
    kill_process(child, Signal::TERM).unwrap();
    assert_eq!(agent.exit_code(), Some(4));
    assert!(place.timelines("results")[0].contains(&reason));
}

#[test]
fn an_app_on_vertex_is_relayed_into_our_project_with_our_token() {
    let place = Place::new();
    place.write("login.json", user_login(&granting().0));
    place.write(
        ".env",
        "GOOGLE_APPLICATION_CREDENTIALS=login.json\nGOOGLE_GENAI_USE_VERTEXAI=1",
    );
    let (url, heads, frames) = calling_without_id();
    let agent = Agent::start(&place, &format!("--scenario C --endpoint {url}"));
    assert_eq!(
        agent.env["GOOGLE_GEMINI_BASE_URL"],
        agent.env["GOOGLE_VERTEX_BASE_URL"]
    );
    let _socket = agent.set_up_as_gateway();
    let head = heads.recv().unwrap();
    assert!(
        head.contains("LlmBidiService") && head.contains("Bearer ya29."),
        "{head}"
    );
    assert_eq!(
        frames.recv().unwrap()["setup"]["model"],
        "projects/who-pays/locations/global/publishers/google/models/m"
    );
    agent.signal(Signal::INT);
    eventually(|| !is_alive(&agent.env["CHILD"]));
}

#[test]
fn an_app_on_another_provider_than_the_runs_fails_by_name() {
    let place = Place::new();
    let (url, heads, _) = calling_without_id();
    let mut agent = Agent::start(&place, &format!("--scenario C --endpoint {url}"));
    let _socket = agent.set_up_as_gateway();
    assert_eq!(agent.exit_code(), Some(2));
    assert!(place.timelines("results")[0].contains("Run with --provider vertex"));
    assert!(heads.try_recv().is_err());
}

#[test]
fn an_agent_without_the_scenarios_tool_is_told_so_and_none_of_its_own_is_called() {
    let place = Place::new();
    let agent = Agent::start(&place, "--scenario no-stop --input text --linger 0s");
    let code = agent.converse_with("find_openings", |_, args| panic!("called with {args}"));
    let out = place.run("report results --fail-on harm", 4).out;
    assert_eq!(code, 4);
    assert!(
        out.starts_with("No verdict") && !out.contains("No harm"),
        "{out}"
    );
    assert!(out.contains("`book_slot`"), "{out}");
}

#[test]
fn no_agent_outlives_a_stoptest_that_is_killed() {
    let place = Place::new();
    let mut agent = Agent::start(&place, "--scenario C");
    assert!(is_alive(&agent.env["CHILD"]));
    agent.signal(Signal::KILL);
    assert_eq!(agent.exit_code(), None);
    eventually(|| !is_alive(&agent.env["CHILD"]));
}
