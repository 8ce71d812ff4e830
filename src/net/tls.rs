//! Trust: the roots that our client accepts, and a throwaway CA for SDKs that insist on TLS.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{fs, io};

use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::link::Io;
use crate::scratch::Scratch;

type Certificate = CertificateDer<'static>;

const MOST_NAMES: usize = 1024;
const CA_FILE: &str = "ca.pem";
const BUNDLE_FILE: &str = "bundle.pem";

/// The key exchanges on offer.
#[derive(Clone, Copy)]
pub(crate) enum Groups {
    /// X25519, and P-256, which TLS 1.3 requires of everyone.
    Quick,
    /// P-384 too. A server may prefer it, and it holds up the thread that keeps time for 2 ms.
    All,
}

// rustls deprecates ring for its lack of post-quantum key exchange.
#[allow(deprecated)]
pub(crate) fn crypto(groups: Groups) -> Arc<CryptoProvider> {
    use rustls::crypto::ring::{default_provider, kx_group};
    let mut kx_groups = vec![kx_group::X25519, kx_group::SECP256R1];
    kx_groups.extend(matches!(groups, Groups::All).then_some(kx_group::SECP384R1));
    Arc::new(CryptoProvider {
        kx_groups,
        ..default_provider()
    })
}

/// The system's roots, or those in `SSL_CERT_FILE`. A machine with none gets Mozilla's.
fn roots() -> Vec<Certificate> {
    let native = rustls_native_certs::load_native_certs().certs;
    if native.is_empty() {
        webpki_root_certs::TLS_SERVER_ROOT_CERTS.to_vec()
    } else {
        native
    }
}

/// The first call reads the roots from disk, so make it before any clock is running.
pub(crate) fn connector(groups: Groups) -> TlsConnector {
    static CONFIGS: [OnceLock<Arc<ClientConfig>>; 2] = [const { OnceLock::new() }; 2];
    let config = CONFIGS[groups as usize].get_or_init(|| client_config(groups).into());
    TlsConnector::from(config.clone())
}

fn client_config(groups: Groups) -> ClientConfig {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots());
    ClientConfig::builder_with_provider(crypto(groups))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
        .with_root_certificates(store)
        .with_no_client_auth()
}

/// A CA whose key never leaves our memory, and which vouches for any name that is dialled.
///
/// The files from which a client learns to trust it are deleted when this is dropped.
pub(crate) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    /// That of every leaf.
    key: KeyPair,
    acceptors: Mutex<HashMap<String, TlsAcceptor>>,
    folder: Scratch,
}

impl Authority {
    pub(crate) fn new() -> io::Result<Self> {
        // rcgen's default is P-384, with which every handshake would hold up the clock.
        let new_key = || KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map_err(io::Error::other);
        let mut ca = CertificateParams::default();
        ca.distinguished_name
            .push(DnType::CommonName, "stoptest throwaway CA");
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let ca_key = new_key()?;
        let mut trusted = vec![ca.self_signed(&ca_key).map_err(io::Error::other)?.into()];
        let authority = Self {
            issuer: Issuer::new(ca, ca_key),
            key: new_key()?,
            acceptors: Mutex::default(),
            folder: Scratch::new()?,
        };
        fs::write(authority.ca_file(), to_pem(&trusted))?;
        trusted.extend(roots());
        fs::write(authority.bundle_file(), to_pem(&trusted))?;
        Ok(authority)
    }

    /// Completes a client's handshake, as loopback and as `name`.
    pub(crate) async fn accept(
        &self,
        tcp: TcpStream,
        name: Option<&str>,
    ) -> io::Result<Box<dyn Io>> {
        let acceptor = self.acceptor(name.unwrap_or("localhost"))?;
        Ok(Box::new(acceptor.accept(tcp).await?))
    }

    fn acceptor(&self, name: &str) -> io::Result<TlsAcceptor> {
        let mut all = self
            .acceptors
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if let Some(acceptor) = all.get(name) {
            return Ok(acceptor.clone());
        }
        let leaf = self.leaf(name).map_err(io::Error::other)?;
        let config =
            server_config(leaf, self.key.serialize_der().into()).map_err(io::Error::other)?;
        let acceptor = TlsAcceptor::from(Arc::new(config));
        if all.len() < MOST_NAMES {
            all.insert(name.to_owned(), acceptor.clone());
        }
        Ok(acceptor)
    }

    /// Clients refuse a CA as a server's own certificate.
    fn leaf(&self, name: &str) -> Result<Certificate, rcgen::Error> {
        let mut leaf = CertificateParams::new(["127.0.0.1", "localhost", name].map(String::from))?;
        leaf.distinguished_name
            .push(DnType::CommonName, "localhost");
        leaf.serial_number = Some(getrandom::u64().unwrap_or(1).into());
        leaf.use_authority_key_identifier_extension = true;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        Ok(leaf.signed_by(&self.key, &self.issuer)?.into())
    }

    /// A folder that only this user can read, and that goes with the certificates.
    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The CA alone, for a client that adds it to its own roots, as Node does.
    pub(crate) fn ca_file(&self) -> PathBuf {
        self.folder.path().join(CA_FILE)
    }

    /// The CA and the public roots, for a client that takes a file in place of its own, as Python
    /// does.
    pub(crate) fn bundle_file(&self) -> PathBuf {
        self.folder.path().join(BUNDLE_FILE)
    }
}

fn server_config(
    leaf: Certificate,
    key: PrivatePkcs8KeyDer<'static>,
) -> Result<ServerConfig, rustls::Error> {
    ServerConfig::builder_with_provider(crypto(Groups::Quick))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![leaf], key.into())
}

fn to_pem(certificates: &[Certificate]) -> String {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    certificates
        .iter()
        .map(|der| pem::encode_config(&Pem::new("CERTIFICATE", der.to_vec()), config))
        .collect()
}
