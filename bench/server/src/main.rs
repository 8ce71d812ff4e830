//! A scripted Live API server on loopback that measures how late its clients are.
//!
//! `bench-server CA_FILE` writes its certificate authority there and prints its port. Each line on
//! standard input draws one line of JSON with what was measured since the last. End of input ends it.

mod script;
mod session;

use std::error::Error;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use rustix::time::{ClockId, clock_gettime};
use rustls::pki_types::PrivateKeyDer;
use serde_json::json;
use tokio::net::TcpSocket;
use tokio_rustls::TlsAcceptor;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// What has been measured since the last report.
struct Tally {
    open: usize,
    /// Sessions that heard the script to its end.
    finished: usize,
    stop_late_ms: Vec<f64>,
    chunk_late_ms: Vec<f64>,
}

fn tally() -> MutexGuard<'static, Tally> {
    static TALLY: Mutex<Tally> = Mutex::new(Tally {
        open: 0,
        finished: 0,
        stop_late_ms: Vec::new(),
        chunk_late_ms: Vec::new(),
    });
    TALLY.lock().unwrap_or_else(PoisonError::into_inner)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let ca_file = std::env::args_os()
        .nth(1)
        .ok_or("usage: bench-server CA_FILE")?;
    let (ca, tls) = certify()?;
    std::fs::write(ca_file, ca)?;
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let listener = socket.listen(1024)?;
    let script: &script::Script = Box::leak(Box::new(script::Script::new()));
    println!("{}", listener.local_addr()?.port());
    std::thread::spawn(report_on_request);
    loop {
        let ((tcp, _), tls) = (listener.accept().await?, tls.clone());
        tally().open += 1;
        tokio::spawn(async move {
            if let Err(error) = session::serve(tcp, tls, script).await {
                eprintln!("bench-server: {error}");
            }
            tally().open -= 1;
        });
    }
}

/// A new authority as PEM, and an acceptor with its certificate for 127.0.0.1.
fn certify() -> Result<(String, TlsAcceptor)> {
    let mut ca = CertificateParams::default();
    ca.distinguished_name
        .push(DnType::CommonName, "bench-server authority");
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;
    let (mut leaf, key) = (
        CertificateParams::new(["127.0.0.1".into()])?,
        KeyPair::generate()?,
    );
    leaf.use_authority_key_identifier_extension = true;
    let chain = vec![leaf.signed_by(&key, &ca)?.into()];
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    )
    .with_safe_default_protocol_versions()?
    .with_no_client_auth()
    .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
    Ok((ca.pem(), Arc::new(config).into()))
}

fn cpu_seconds() -> f64 {
    let time = clock_gettime(ClockId::ProcessCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

fn report_on_request() {
    let mut cpu_before = cpu_seconds();
    for _ in std::io::stdin().lines() {
        // A client may have exited before we have read the end of its connections.
        let asked = Instant::now();
        while tally().open > 0 && asked.elapsed() < Duration::from_secs(5) {
            std::thread::sleep(Duration::from_millis(10));
        }
        let mut tally = tally();
        let report = json!({
            "cpu_s": cpu_seconds() - cpu_before,
            "finished": std::mem::take(&mut tally.finished),
            "stop_late_ms": std::mem::take(&mut tally.stop_late_ms),
            "chunk_late_ms": std::mem::take(&mut tally.chunk_late_ms),
        });
        println!("{report}");
        cpu_before = cpu_seconds();
    }
    std::process::exit(0);
}
