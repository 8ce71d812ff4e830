//! Trust: the roots that our client accepts, and a throwaway CA for SDKs that insist on TLS.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use pem::{EncodeConfig, LineEnding, Pem};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tempfile::TempDir;
use tokio_rustls::{TlsAcceptor, TlsConnector};

type Certificate = CertificateDer<'static>;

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

/// A certificate for loopback, under a CA whose key is forgotten once it has signed that.
///
/// The files from which a client learns to trust it are deleted when this is dropped.
pub(crate) struct Authority {
    pub(crate) acceptor: TlsAcceptor,
    folder: TempDir,
}

impl Authority {
    /// It is good for `hosts` too, whose traffic is led to us.
    pub(crate) fn new(hosts: &[&str]) -> io::Result<Self> {
        let Chain { ca, leaf, key } = Chain::issue(hosts).map_err(io::Error::other)?;
        let config = server_config(leaf, key).map_err(io::Error::other)?;
        let authority = Self {
            acceptor: TlsAcceptor::from(Arc::new(config)),
            folder: private_folder()?,
        };
        let mut trusted = vec![ca];
        fs::write(authority.ca_file(), to_pem(&trusted))?;
        trusted.extend(roots());
        fs::write(authority.bundle_file(), to_pem(&trusted))?;
        Ok(authority)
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

fn private_folder() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir()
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

/// A CA and a separate leaf, because clients refuse a CA as a server's own certificate.
struct Chain {
    ca: Certificate,
    leaf: Certificate,
    /// The leaf's.
    key: PrivatePkcs8KeyDer<'static>,
}

impl Chain {
    fn issue(hosts: &[&str]) -> Result<Self, rcgen::Error> {
        let mut ca = CertificateParams::default();
        ca.distinguished_name
            .push(DnType::CommonName, "stoptest throwaway CA");
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        ca.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];

        let names = [&["127.0.0.1", "localhost"], hosts].concat();
        let mut leaf = CertificateParams::new(Vec::from_iter(names.into_iter().map(String::from)))?;
        leaf.distinguished_name
            .push(DnType::CommonName, "localhost");
        leaf.use_authority_key_identifier_extension = true;
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];

        // rcgen's default is P-384, with which every handshake would hold up the clock.
        let ca_key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let leaf_key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        Ok(Self {
            ca: ca.self_signed(&ca_key)?.into(),
            leaf: leaf.signed_by(&leaf_key, &Issuer::new(ca, ca_key))?.into(),
            key: leaf_key.serialize_der().into(),
        })
    }
}

fn to_pem(certificates: &[Certificate]) -> String {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    certificates
        .iter()
        .map(|der| pem::encode_config(&Pem::new("CERTIFICATE", der.to_vec()), config))
        .collect()
}
