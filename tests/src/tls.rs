//! Puts TLS in front of a server on loopback, with a certificate from a private authority.

use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::NamedTempFile;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use url::Url;

/// A running TLS proxy. It stops when dropped.
pub struct TlsProxy {
    url: Url,
    authority: NamedTempFile,
    connections: Arc<AtomicUsize>,
    task: JoinHandle<()>,
}

impl TlsProxy {
    /// Starts a proxy for the plain HTTP server at `target`.
    pub async fn start(target: &str) -> Self {
        let (acceptor, authority) = certify().expect("a certificate can be made");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a free port");
        let mut url = Url::parse(target).expect("a URL");
        let target = (Ipv4Addr::LOCALHOST, url.port().expect("a port"));
        url.set_scheme("https").expect("a URL of HTTP");
        url.set_port(Some(listener.local_addr().expect("an address").port())).expect("a host");
        let connections = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&connections);
        let task = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                counted.fetch_add(1, Relaxed);
                let handshake = acceptor.accept(client);
                tokio::spawn(async move {
                    let mut client = handshake.await?;
                    copy_bidirectional(&mut client, &mut TcpStream::connect(target).await?).await
                });
            }
        });
        Self { url, authority, connections, task }
    }

    /// The target's URL, by way of the proxy.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// The PEM file with the authority's certificate.
    pub fn authority(&self) -> &Path {
        self.authority.path()
    }

    /// How many connections clients have opened.
    pub fn connections(&self) -> usize {
        self.connections.load(Relaxed)
    }
}

impl Drop for TlsProxy {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Makes an authority, and has it sign a certificate for 127.0.0.1.
fn certify() -> anyhow::Result<(TlsAcceptor, NamedTempFile)> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "A private authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let file = NamedTempFile::new()?;
    std::fs::write(&file, authority.pem())?;

    let key = KeyPair::generate()?;
    let certificate = CertificateParams::new(["127.0.0.1".into()])?.signed_by(&key, &authority)?;
    let config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate.into()], key.into())?;
    Ok((TlsAcceptor::from(Arc::new(config)), file))
}
