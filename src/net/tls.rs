//! Trust: the roots that our client accepts, and a throwaway CA for SDKs that insist on TLS.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use base64::Engine;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use tokio_rustls::{TlsAcceptor, TlsConnector};

// rustls deprecates ring for its lack of post-quantum key exchange, which no server requires.
#[allow(deprecated)]
fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The system's roots, or those in `SSL_CERT_FILE`. A machine with none gets Mozilla's.
fn roots() -> Vec<CertificateDer<'static>> {
    let native = rustls_native_certs::load_native_certs().certs;
    if native.is_empty() {
        webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec()
    } else {
        native
    }
}

/// The first call reads the roots from disk, so make it before any clock is running.
pub(crate) fn connector() -> TlsConnector {
    static CONFIG: LazyLock<Arc<rustls::ClientConfig>> = LazyLock::new(|| {
        let mut store = rustls::RootCertStore::empty();
        store.add_parsable_certificates(roots());
        let config = rustls::ClientConfig::builder_with_provider(crypto());
        let config = config
            .with_safe_default_protocol_versions()
            .expect("the provider has them");
        Arc::new(config.with_root_certificates(store).with_no_client_auth())
    });
    CONFIG.clone().into()
}

/// A certificate for loopback, under a CA whose key is forgotten once it has signed that.
pub(crate) struct Authority {
    pub(crate) acceptor: TlsAcceptor,
    folder: tempfile::TempDir,
}

impl Authority {
    pub(crate) fn new() -> io::Result<Self> {
        let (ca, leaf, key) = issue().map_err(io::Error::other)?;
        let config = rustls::ServerConfig::builder_with_provider(crypto());
        let config = config
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_no_client_auth();
        let config = config
            .with_single_cert(vec![leaf], key.into())
            .map_err(io::Error::other)?;
        let authority = Self {
            acceptor: Arc::new(config).into(),
            folder: tempfile::tempdir()?,
        };
        std::fs::write(authority.file("ca.pem"), pem(&ca))?;
        // Python takes this file in place of its public roots, not besides them.
        std::fs::write(
            authority.file("bundle.pem"),
            [ca].iter().chain(&roots()).map(pem).collect::<String>(),
        )?;
        Ok(authority)
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

type Issued = (
    CertificateDer<'static>,
    CertificateDer<'static>,
    PrivatePkcs8KeyDer<'static>,
);

/// A separate leaf, because clients refuse a CA as a server's own certificate.
fn issue() -> Result<Issued, rcgen::Error> {
    let mut ca = CertificateParams::default();
    ca.distinguished_name
        .push(DnType::CommonName, "stoptest throwaway CA");
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let mut leaf = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
    leaf.distinguished_name
        .push(DnType::CommonName, "localhost");
    leaf.use_authority_key_identifier_extension = true;
    leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let (ca_key, key) = (KeyPair::generate()?, KeyPair::generate()?);
    let ca_cert = ca.self_signed(&ca_key)?;
    let leaf = leaf.signed_by(&key, &Issuer::new(ca, ca_key))?;
    Ok((ca_cert.into(), leaf.into(), key.serialize_der().into()))
}

fn pem(cert: &CertificateDer<'_>) -> String {
    let lines: Vec<String> = cert
        .chunks(48)
        .map(|line| base64::prelude::BASE64_STANDARD.encode(line))
        .collect();
    format!(
        "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
        lines.join("\n")
    )
}
