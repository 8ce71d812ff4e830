//! Hands str0m its cryptography: dimpl's DTLS, and the ciphers and hashes of ring and RustCrypto.

use std::sync::Arc;
use std::time::Instant;

use aes::cipher::{BlockCipherEncrypt, KeyInit, KeyIvInit, StreamCipher};
use aes::{Aes128, Aes256, Block};
use ring::{aead, digest, hmac};
use str0m::crypto::dtls::{
    DtlsCert, DtlsImplError, DtlsInstance, DtlsOutput, DtlsProvider, DtlsVersion, ProtocolVersion,
};
use str0m::crypto::{
    AeadAes128GcmCipher, AeadAes256GcmCipher, Aes128CmSha1_80Cipher, CryptoError, CryptoProvider,
    Sha1HmacProvider, Sha1Provider, Sha256Provider, SrtpProvider, SupportedAeadAes128Gcm,
    SupportedAeadAes256Gcm, SupportedAes128CmSha1_80,
};

pub(super) fn provider() -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        srtp_provider: &Ours,
        sha1_hmac_provider: &Ours,
        sha1_provider: &Ours,
        sha256_provider: &Ours,
        dtls_provider: &Ours,
    })
}

#[derive(Debug)]
struct Ours;

fn failed(why: impl ToString) -> CryptoError {
    CryptoError::Other(why.to_string())
}

fn sized<const N: usize>(bytes: impl AsRef<[u8]>) -> [u8; N] {
    let bytes = bytes.as_ref().try_into();
    bytes.expect("the algorithm fixes its length")
}

impl Sha1HmacProvider for Ours {
    fn sha1_hmac(&self, key: &[u8], parts: &[&[u8]]) -> [u8; 20] {
        let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key);
        sized(hmac::sign(&key, &parts.concat()))
    }
}

impl Sha1Provider for Ours {
    fn sha1(&self, data: &[u8]) -> [u8; 20] {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, data))
    }
}

impl Sha256Provider for Ours {
    fn sha256(&self, data: &[u8]) -> [u8; 32] {
        sized(digest::digest(&digest::SHA256, data))
    }
}

impl SrtpProvider for Ours {
    fn aes_128_cm_sha1_80(&self) -> &'static dyn SupportedAes128CmSha1_80 {
        &Ours
    }

    fn aead_aes_128_gcm(&self) -> &'static dyn SupportedAeadAes128Gcm {
        &Ours
    }

    fn aead_aes_256_gcm(&self) -> &'static dyn SupportedAeadAes256Gcm {
        &Ours
    }

    fn srtp_aes_128_ecb_round(&self, key: &[u8], input: &[u8], output: &mut [u8]) {
        let mut block = Block::from(sized::<16>(input));
        Aes128::new(&sized::<16>(key).into()).encrypt_block(&mut block);
        output[..block.len()].copy_from_slice(&block);
    }

    fn srtp_aes_256_ecb_round(&self, key: &[u8], input: &[u8], output: &mut [u8]) {
        let mut block = Block::from(sized::<16>(input));
        Aes256::new(&sized::<32>(key).into()).encrypt_block(&mut block);
        output[..block.len()].copy_from_slice(&block);
    }
}

#[derive(Debug)]
struct Counter([u8; 16]);

impl SupportedAes128CmSha1_80 for Ours {
    fn create_cipher(&self, key: [u8; 16], _: bool) -> Box<dyn Aes128CmSha1_80Cipher> {
        Box::new(Counter(key))
    }
}

impl Aes128CmSha1_80Cipher for Counter {
    fn encrypt(&mut self, iv: &[u8; 16], plain: &[u8], to: &mut [u8]) -> Result<(), CryptoError> {
        let mut stream = ctr::Ctr128BE::<Aes128>::new(&self.0.into(), iv.into());
        stream.apply_keystream_b2b(plain, &mut to[..plain.len()]);
        Ok(())
    }

    fn decrypt(&mut self, iv: &[u8; 16], sealed: &[u8], to: &mut [u8]) -> Result<(), CryptoError> {
        self.encrypt(iv, sealed, to)
    }
}

#[derive(Debug)]
struct Galois(aead::LessSafeKey);

/// str0m has a pair of traits for each length of key.
macro_rules! galois {
    ($supported:ident, $cipher:ident, $algorithm:ident, $key_length:literal) => {
        impl $supported for Ours {
            fn create_cipher(&self, key: [u8; $key_length], _: bool) -> Box<dyn $cipher> {
                let key = aead::UnboundKey::new(&aead::$algorithm, &key);
                Box::new(Galois(aead::LessSafeKey::new(
                    key.expect("its length fits"),
                )))
            }
        }

        impl $cipher for Galois {
            fn encrypt(
                &mut self,
                iv: &[u8; 12],
                aad: &[u8],
                plain: &[u8],
                to: &mut [u8],
            ) -> Result<(), CryptoError> {
                self.seal(*iv, aad, plain.to_vec(), to)
            }

            fn decrypt(
                &mut self,
                iv: &[u8; 12],
                aad: &[&[u8]],
                sealed: &[u8],
                to: &mut [u8],
            ) -> Result<usize, CryptoError> {
                self.open(*iv, &aad.concat(), sealed.to_vec(), to)
            }
        }
    };
}

galois!(SupportedAeadAes128Gcm, AeadAes128GcmCipher, AES_128_GCM, 16);
galois!(SupportedAeadAes256Gcm, AeadAes256GcmCipher, AES_256_GCM, 32);

impl Galois {
    fn seal(
        &self,
        iv: [u8; 12],
        aad: &[u8],
        mut text: Vec<u8>,
        to: &mut [u8],
    ) -> Result<(), CryptoError> {
        let nonce = aead::Nonce::assume_unique_for_key(iv);
        self.0
            .seal_in_place_append_tag(nonce, aead::Aad::from(aad), &mut text)
            .map_err(failed)?;
        to[..text.len()].copy_from_slice(&text);
        Ok(())
    }

    fn open(
        &self,
        iv: [u8; 12],
        aad: &[u8],
        mut text: Vec<u8>,
        to: &mut [u8],
    ) -> Result<usize, CryptoError> {
        let nonce = aead::Nonce::assume_unique_for_key(iv);
        let plain = self
            .0
            .open_in_place(nonce, aead::Aad::from(aad), &mut text)
            .map_err(failed)?;
        to[..plain.len()].copy_from_slice(plain);
        Ok(plain.len())
    }
}

impl DtlsProvider for Ours {
    fn generate_certificate(&self) -> Option<DtlsCert> {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).ok()?;
        let certificate = rcgen::CertificateParams::default().self_signed(&key).ok()?;
        Some(DtlsCert {
            certificate: certificate.der().to_vec(),
            private_key: key.serialize_der(),
        })
    }

    fn new_dtls(
        &self,
        certificate: &DtlsCert,
        now: Instant,
        _: DtlsVersion,
        _mtu: Option<usize>,
    ) -> Result<Box<dyn DtlsInstance>, CryptoError> {
        let config = dimpl::Config::builder()
            .use_server_cookie(false)
            .build()
            .map_err(failed)?;
        Ok(Box::new(Dtls(dimpl::Dtls::new_12(
            config.into(),
            certificate.clone(),
            now,
        ))))
    }
}

#[derive(Debug)]
struct Dtls(dimpl::Dtls);

impl DtlsInstance for Dtls {
    fn set_active(&mut self, is_active: bool) {
        self.0.set_active(is_active);
    }

    fn handle_packet(&mut self, packet: &[u8]) -> Result<(), DtlsImplError> {
        self.0.handle_packet(packet)
    }

    fn poll_output<'a>(&mut self, buffer: &'a mut [u8]) -> DtlsOutput<'a> {
        self.0.poll_output(buffer)
    }

    fn handle_timeout(&mut self, now: Instant) -> Result<(), DtlsImplError> {
        self.0.handle_timeout(now)
    }

    fn send_application_data(&mut self, data: &[u8]) -> Result<usize, DtlsImplError> {
        self.0.send_application_data(data)
    }

    fn is_active(&self) -> bool {
        self.0.is_active()
    }

    fn protocol_version(&self) -> Option<ProtocolVersion> {
        self.0.protocol_version()
    }

    fn is_closing(&self) -> bool {
        self.0.is_closing()
    }

    fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    fn close(&mut self) -> Result<(), DtlsImplError> {
        self.0.close()
    }
}
