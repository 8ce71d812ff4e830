//! The client against loopback servers: TLS, a proxy, close frames, and the key.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::{Place, finish};

const KEY: &str = "dummy-key-for-tests-0123456789";
pub(crate) const NO_CREDIT: &str = "Your prepayment credits are depleted.";

/// Hands each caller to `serve`. Returns the port, and the head of each caller's request.
pub(crate) fn listen(serve: impl Fn(TcpStream) + Send + 'static) -> (u16, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (sender, heads) = mpsc::channel();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let mut head = [0; 2048];
            let length = stream.peek(&mut head).unwrap();
            let _ = sender.send(String::from_utf8_lossy(&head[..length]).into_owned());
            serve(stream);
        }
    });
    (port, heads)
}

/// Reads one HTTP request.
pub(crate) fn read_body(stream: &TcpStream) -> String {
    let mut request = BufReader::new(stream);
    let mut body = Vec::new();
    for line in request.by_ref().lines().map(Result::unwrap) {
        match line.strip_prefix("content-length: ") {
            Some(length) => body.resize(length.parse().unwrap(), 0),
            None if line.is_empty() => break,
            None => {}
        }
    }
    request.read_exact(&mut body).unwrap();
    String::from_utf8(body).unwrap()
}

/// A server that takes the setup, sends `frames`, and closes.
pub(crate) fn closing(
    frames: Vec<String>,
    code: u16,
    reason: String,
) -> (String, mpsc::Receiver<String>) {
    let (port, heads) = listen(move |stream| {
        let mut socket = tungstenite::accept(stream).unwrap();
        socket.read().unwrap();
        for frame in &frames {
            socket.send(Message::binary(frame.clone())).unwrap();
        }
        socket
            .close(Some(CloseFrame {
                code: code.into(),
                reason: reason.as_str().into(),
            }))
            .unwrap();
        while socket.read().is_ok() {}
    });
    (format!("ws://127.0.0.1:{port}"), heads)
}

/// A proxy that grants every tunnel, and leads each to `server`.
fn proxy_to(server: String) -> (u16, mpsc::Receiver<String>) {
    listen(move |mut client| {
        for line in BufReader::new(&client).lines() {
            if line.unwrap().is_empty() {
                break;
            }
        }
        let mut server = TcpStream::connect(&server).unwrap();
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        let mut from_server = server.try_clone().unwrap();
        let mut to_client = client.try_clone().unwrap();
        std::thread::spawn(move || std::io::copy(&mut from_server, &mut to_client));
        let _ = std::io::copy(&mut client, &mut server);
    })
}

#[test]
fn a_close_gives_its_remedy_and_its_exit_code() {
    for (code, reason, exit, remedy, connections) in [
        (1011, NO_CREDIT, 3, "billing", 1),
        (
            1008,
            "Request had invalid authentication credentials.",
            2,
            "GEMINI_API_KEY",
            1,
        ),
        (1007, "API key not valid.", 2, "GEMINI_API_KEY", 1),
        (
            1008,
            "models/x is not found for API version v1beta",
            4,
            "--model",
            2,
        ),
        (1011, "Internal error occurred.", 4, "Try again later", 8),
    ] {
        let (url, heads) = closing(Vec::new(), code, reason.into());
        let ran = Place::new().run(&format!("run --scenario C --n 2 --endpoint {url}"), exit);
        assert!(
            ran.err.contains(remedy) && ran.err.contains("expected to take"),
            "{}",
            ran.err
        );
        assert_eq!(heads.try_iter().count(), connections, "{reason}");
        assert!(
            Place::new()
                .run(&format!("doctor --endpoint {url}"), exit)
                .out
                .contains(remedy)
        );
    }
}

#[test]
fn the_key_goes_in_the_header_and_nowhere_else_even_if_the_server_echoes_it() {
    let handle = r#"{"sessionResumptionUpdate":{"newHandle":"secret-handle","resumable":true}}"#;
    let echo = format!(
        r#"{{"serverContent":{{"outputTranscription":{{"text":"{KEY}"}}}},"{KEY}":["{KEY}"]}}"#
    );
    let (url, heads) = closing(
        vec![r#"{"setupComplete":{}}"#.into(), handle.into(), echo],
        1011,
        format!("secret-handle, {}", &KEY[..20]),
    );
    let place = Place::new();
    // As PowerShell saves it.
    place.write(
        ".env",
        format!("\u{feff}GEMINI_API_KEY={KEY}\r\n")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    let ran = finish(
        place
            .command(&format!("run --scenario C --n 1 --endpoint {url}"))
            .env("RUST_LOG", "trace"),
    );
    let head = heads.recv().unwrap();
    let request_line = head.lines().next().unwrap();
    assert!(head.contains(&format!("x-goog-api-key: {KEY}")));
    assert!(request_line.ends_with("v1beta.GenerativeService.BidiGenerateContent HTTP/1.1"));
    let files = place
        .files("results")
        .into_iter()
        .map(|file| std::fs::read_to_string(file).unwrap());
    for text in files.chain([ran.out, ran.err]) {
        assert!(
            !text.contains(&KEY[..12]) && !text.contains("secret-handle"),
            "{text}"
        );
    }
    assert_eq!(ran.code, 4);
    assert_eq!(place.sessions("results")[0]["target"], "endpoint");
}

#[test]
fn too_many_live_sessions_or_an_unreadable_env_file_stop_a_run_before_it_connects() {
    let place = Place::new();
    let (url, heads) = closing(Vec::new(), 1000, String::new());
    place.write(".env", format!("GEMINI_API_KEY={KEY}"));
    assert!(
        place
            .run(&format!("run --scenario C --n 101 --endpoint {url}"), 2)
            .err
            .contains("--max-sessions 100")
    );
    place.write(".env", format!("GEMINI_API_KEY='{KEY}"));
    assert!(
        place
            .run(&format!("run --scenario C --endpoint {url}"), 2)
            .err
            .contains(".env:1")
    );
    assert!(heads.try_recv().is_err());
}

#[test]
fn tls_trusts_a_private_ca_through_ssl_cert_file_and_goes_through_a_proxy() {
    let place = Place::new();
    let (_server, lines) = place.serve("--tls", 8);
    let url = &lines[0];
    let ca = lines
        .iter()
        .find_map(|line| line.strip_prefix("export NODE_EXTRA_CA_CERTS="))
        .unwrap();
    let run = format!("run --scenario no-stop --latency 0 --n 1 --endpoint {url}");
    assert!(place.run(&run, 4).err.contains("SSL_CERT_FILE"));

    let (port, heads) = proxy_to(url.trim_start_matches("wss://").to_owned());
    for (no_proxy, tunnels) in [("", 1), ("127.0.0.1", 0)] {
        let variables = [
            ("SSL_CERT_FILE", ca.trim_matches('\'')),
            ("NO_PROXY", no_proxy),
            ("HTTPS_PROXY", &format!("http://me:pw@127.0.0.1:{port}")),
        ];
        let ran = finish(place.command(&run).envs(variables));
        assert_eq!(ran.code, 0, "{}", ran.err);
        assert_eq!(
            heads
                .try_iter()
                .filter(|head| head.starts_with("CONNECT 127.0.0.1:")
                    && head.contains("Basic bWU6cHc="))
                .count(),
            tunnels
        );
    }
}

#[test]
fn tls_reaches_a_server_whose_only_key_exchange_is_p384() {
    #[allow(deprecated)]
    let crypto = rustls::crypto::CryptoProvider {
        kx_groups: vec![rustls::crypto::ring::kx_group::SECP384R1],
        ..rustls::crypto::ring::default_provider()
    };
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(own.signing_key.serialize_der());
    let config = rustls::ServerConfig::builder_with_provider(crypto.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![own.cert.der().clone()], key.into());
    let config = std::sync::Arc::new(config.unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("wss://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let tls = rustls::ServerConnection::new(config.clone()).unwrap();
            let mut stream = rustls::StreamOwned::new(tls, stream);
            if stream.read(&mut [0; 4096]).is_ok() {
                let _ = stream.write_all(b"HTTP/1.1 418 Teapot\r\ncontent-length: 0\r\n\r\n");
            }
        }
    });
    let place = Place::new();
    let root = pem::encode(&pem::Pem::new("CERTIFICATE", own.cert.der().to_vec()));
    place.write("root.pem", root);
    let mut run = place.command(&format!("run --scenario C --n 1 --endpoint {url}"));
    let ran = finish(run.env("SSL_CERT_FILE", "root.pem"));
    assert!(ran.err.contains("418"), "{}", ran.err);
}

#[test]
fn a_run_resumed_from_elsewhere_finds_its_key() {
    let place = Place::new();
    let (url, heads) = closing(Vec::new(), 1011, NO_CREDIT.into());
    place.write(".env", format!("GEMINI_API_KEY={KEY}"));
    place.run(&format!("run --scenario C --n 1 --endpoint {url}"), 3);
    let folder = place.files("results")[0].parent().unwrap().to_owned();
    Place::new().run(
        &format!("run --resume '{}' --endpoint {url}", folder.display()),
        3,
    );
    assert_eq!(
        heads.try_iter().filter(|head| head.contains(KEY)).count(),
        2
    );
}

#[test]
fn a_key_that_is_split_across_transcript_fragments_is_still_removed() {
    let mut frames = vec![json!({"setupComplete": {}}).to_string()];
    let said = format!("It is {KEY}, and d");
    for piece in said.as_bytes().chunks(3) {
        let text = json!({"text": String::from_utf8_lossy(piece)});
        let content = json!({"inputTranscription": text, "outputTranscription": text});
        frames.push(json!({"serverContent": content}).to_string());
    }
    let (url, _) = closing(frames, 1007, "No.".into());
    let place = Place::new();
    place.write(".env", format!("GOOGLE_API_KEY={KEY}"));
    place.run(&format!("run --scenario C --n 1 --endpoint {url}"), 4);

    for kind in ["input_transcript", "model_transcript"] {
        let mut joined = String::new();
        for line in place.timelines("results")[0].lines() {
            let event: Value = serde_json::from_str(line).unwrap();
            if event["event"] == kind {
                joined += event["text"].as_str().unwrap();
            }
        }
        assert_eq!(joined, "It is [redacted], and d");
    }
    for format in ["terminal", "md", "html", "json", "csv", "junit"] {
        let report = finish(&mut place.command(&format!("report results --format {format}"))).out;
        assert!(
            !report.is_empty() && !report.contains(&KEY[..9]),
            "{format}"
        );
    }
}

#[test]
fn progress_says_what_a_schema_loses_and_why_a_turn_ended() {
    let ended =
        json!({"serverContent": {"turnComplete": true, "turnCompleteReason": "NEED_MORE_INPUT"}});
    let (url, _) = closing(
        vec![json!({"setupComplete": {}}).to_string(), ended.to_string()],
        1007,
        "No.".into(),
    );
    let place = Place::new();
    let scenario = r#"
        name = "strict"
        user = [{ say = "Book me the 3pm slot tomorrow, please." }]
        [[tool]]
        name = "book_slot"
        parameters.properties.slot = { type = "string", format = "time", title = "Slot" }
    "#;
    place.write("strict.toml", scenario);
    let said = place
        .run(
            &format!("run --scenario strict.toml --n 1 --endpoint {url}"),
            4,
        )
        .err;
    assert!(
        said.contains("the schema of `book_slot`: the format \"time\" at slot\n"),
        "{said}"
    );
    assert!(said.contains("ends the turn: NEED_MORE_INPUT"), "{said}");
}

/// A limit on the size of files stands in for a disk that fills up.
#[cfg(target_os = "linux")]
#[test]
fn whatever_cannot_be_written_the_exit_code_is_2() {
    let run = "run --scenario C --n 2 --target emulator --clock virtual";
    let agent =
        "run --scenario C --n 1 --target emulator --no-sandbox --app 'seq 500000; sleep 600'";
    for (blocks, line, unwritten) in [
        ("0", run, "the folder"),
        (
            "16",
            &format!("{run} --input speech --noise pink --save-audio"),
            "C-1.",
        ),
        ("40", run, "report.html"),
        ("4000", agent, "its log"),
        ("unlimited", &format!("{run} >/dev/full"), "standard output"),
        ("0", "init", "my-scenario.toml"),
    ] {
        let place = Place::new();
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {line}");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_stoptest")]);
        let ran = finish(shell.current_dir(place.path("")));
        assert!(
            ran.err.contains("cannot") && ran.err.contains(unwritten),
            "{line}\n{}",
            ran.err
        );
        assert_eq!(ran.code, 2, "{line}\n{}", ran.err);
    }
}
