//! A TLS client connection that holds no buffer while it is idle.
//!
//! One connection to each kubelet stays open between scrapes. With `tokio_rustls`, each would keep a
//! read buffer that grows and shrinks in every scrape, which costs 10 KiB a node in a fragmented heap.

use std::{
    future::poll_fn,
    io,
    mem::MaybeUninit,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use rustls::{
    ClientConfig,
    client::UnbufferedClientConnection,
    pki_types::ServerName,
    unbuffered::{ConnectionState, UnbufferedStatus},
};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// TLS's limit on one record.
const MAX_PLAINTEXT_BYTES: usize = 16 * 1024;
/// Leaves room for the encryption's overhead, and for a key update before the record.
const MAX_RECORD_BYTES: usize = MAX_PLAINTEXT_BYTES + 2048;
/// The limit of rustls's own buffer. Only an unfinished handshake message can reach it.
const MAX_UNPROCESSED_BYTES: usize = 64 * 1024;

pub struct TlsStream<S> {
    socket: S,
    connection: UnbufferedClientConnection,
    state: TlsSessionState,
    /// Received bytes that do not yet make a whole message.
    incoming: Vec<u8>,
    /// Decrypted, and not yet read.
    plaintext: Vec<u8>,
    /// Encrypted, and not yet sent.
    outgoing: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TlsSessionState {
    Handshaking,
    Open,
    ClosedByPeer,
    /// rustls must not be given any more records.
    Failed,
}

impl<S: AsyncRead + AsyncWrite + Unpin> TlsStream<S> {
    /// If TLS itself fails, the error holds a [`rustls::Error`].
    pub async fn connect(
        config: Arc<ClientConfig>,
        name: ServerName<'static>,
        socket: S,
    ) -> io::Result<Self> {
        let mut stream = Self {
            socket,
            connection: UnbufferedClientConnection::new(config, name).map_err(io::Error::other)?,
            state: TlsSessionState::Handshaking,
            incoming: Vec::new(),
            plaintext: Vec::new(),
            outgoing: Vec::new(),
        };
        loop {
            if let Err(error) = stream.process(&[]) {
                // The handshake's error says more than a failure to send the alert would.
                stream.send_alert().await.ok();
                return Err(error);
            }
            poll_fn(|cx| stream.poll_send(cx)).await?;
            if stream.state != TlsSessionState::Handshaking {
                return Ok(stream);
            }
            poll_fn(|cx| stream.poll_receive(cx)).await?;
        }
    }

    /// Tells the server why the handshake failed, so that its log names the cause.
    async fn send_alert(&mut self) -> io::Result<()> {
        // With nothing left to write, rustls would look for records that are not in the slice.
        while self.connection.wants_write()
            && let Ok(ConnectionState::EncodeTlsData(mut alert)) =
                self.connection.process_tls_records(&mut []).state
        {
            append_record(&mut self.outgoing, |space| alert.encode(space))?;
        }
        poll_fn(|cx| self.poll_send(cx)).await
    }

    /// Fails at the end of the socket's data, so that a reply that was cut off is not taken as whole.
    fn poll_receive(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.incoming.len() > MAX_UNPROCESSED_BYTES {
            return Poll::Ready(Err(io::Error::other("a TLS message is over 64 KiB")));
        }
        #[expect(clippy::large_stack_arrays, reason = "the heap gets only what arrives")]
        let mut space = [MaybeUninit::uninit(); MAX_RECORD_BYTES];
        let mut received = ReadBuf::uninit(&mut space);
        ready!(Pin::new(&mut self.socket).poll_read(cx, &mut received))?;
        if received.filled().is_empty() {
            let cause = match self.state {
                TlsSessionState::Handshaking => "the connection ended during the TLS handshake",
                _ => "the connection ended without TLS's close_notify",
            };
            return Poll::Ready(Err(io::Error::new(io::ErrorKind::UnexpectedEof, cause)));
        }
        self.incoming.extend_from_slice(received.filled());
        Poll::Ready(Ok(()))
    }

    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.outgoing.is_empty() {
            match ready!(Pin::new(&mut self.socket).poll_write(cx, &self.outgoing))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => discard_front(&mut self.outgoing, count),
            }
        }
        Poll::Ready(Ok(()))
    }

    /// Handles every whole record that was received, and then encrypts `to_send`.
    fn process(&mut self, to_send: &[u8]) -> io::Result<()> {
        if matches!(
            self.state,
            TlsSessionState::ClosedByPeer | TlsSessionState::Failed
        ) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let result = self.process_records(to_send);
        self.state = *result.as_ref().unwrap_or(&TlsSessionState::Failed);
        result.map(drop)
    }

    fn process_records(&mut self, to_send: &[u8]) -> io::Result<TlsSessionState> {
        let mut processed = 0;
        let state = loop {
            let records = &mut self.incoming[processed..];
            let UnbufferedStatus { discard, state } = self.connection.process_tls_records(records);
            processed += discard;
            match state.map_err(io::Error::other)? {
                ConnectionState::ReadTraffic(mut traffic) => {
                    while let Some(record) = traffic.next_record() {
                        let record = record.map_err(io::Error::other)?;
                        processed += record.discard;
                        self.plaintext.extend_from_slice(record.payload);
                    }
                }
                ConnectionState::EncodeTlsData(mut message) => {
                    append_record(&mut self.outgoing, |space| message.encode(space))?;
                }
                // `outgoing` keeps its order, so nothing is sent ahead of these messages.
                ConnectionState::TransmitTlsData(messages) => messages.done(),
                ConnectionState::WriteTraffic(mut traffic) => {
                    if !to_send.is_empty() {
                        append_record(&mut self.outgoing, |space| traffic.encrypt(to_send, space))?;
                    }
                    break TlsSessionState::Open;
                }
                ConnectionState::BlockedHandshake => break TlsSessionState::Handshaking,
                ConnectionState::PeerClosed | ConnectionState::Closed => {
                    break TlsSessionState::ClosedByPeer;
                }
                _ => return Err(io::Error::other("TLS is in an unexpected state")),
            }
        };
        discard_front(&mut self.incoming, processed);
        Ok(state)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncRead for TlsStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.state == TlsSessionState::Failed {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        while self.plaintext.is_empty() && self.state != TlsSessionState::ClosedByPeer {
            ready!(self.poll_receive(cx))?;
            self.process(&[])?;
        }
        let count = self.plaintext.len().min(into.remaining());
        into.put_slice(&self.plaintext[..count]);
        discard_front(&mut self.plaintext, count);
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for TlsStream<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_send(cx))?;
        let count = data.len().min(MAX_PLAINTEXT_BYTES);
        Poll::Ready(self.process(&data[..count]).map(|()| count))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(cx))?;
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let stream = &mut *self;
        if matches!(
            stream.state,
            TlsSessionState::Open | TlsSessionState::ClosedByPeer
        ) && let Ok(ConnectionState::WriteTraffic(mut traffic)) =
            (stream.connection.process_tls_records(&mut stream.incoming)).state
        {
            // rustls writes it only the first time.
            append_record(&mut stream.outgoing, |space| {
                traffic.queue_close_notify(space)
            })?;
        }
        ready!(self.poll_send(cx))?;
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}

fn append_record<E: std::error::Error + Send + Sync + 'static>(
    outgoing: &mut Vec<u8>,
    write: impl FnOnce(&mut [u8]) -> Result<usize, E>,
) -> io::Result<()> {
    #[expect(
        clippy::large_stack_arrays,
        reason = "the heap gets only what is written"
    )]
    let mut space = [0; MAX_RECORD_BYTES];
    let count = write(&mut space).map_err(io::Error::other)?;
    outgoing.extend_from_slice(&space[..count]);
    Ok(())
}

/// Frees the buffer once it is empty.
fn discard_front(buffer: &mut Vec<u8>, count: usize) {
    buffer.drain(..count);
    if buffer.is_empty() {
        *buffer = Vec::new();
    }
}

#[cfg(test)]
mod tests {
    use rustls::{
        AlertDescription, CertificateError, Error, RootCertStore, ServerConfig,
        SupportedProtocolVersion,
        version::{TLS12, TLS13},
    };
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream, Join, duplex, join};
    use tokio_rustls::{TlsAcceptor, server};

    use super::*;
    use crate::certs::{crypto_provider, generate_self_signed};

    type Socket = Join<DuplexStream, DuplexStream>;
    type Client = TlsStream<Socket>;
    type Server = server::TlsStream<Socket>;

    async fn connect<S: AsyncRead + AsyncWrite + Unpin>(
        roots: RootCertStore,
        name: &'static str,
        socket: S,
    ) -> io::Result<TlsStream<S>> {
        let config = ClientConfig::builder_with_provider(crypto_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap();
        let config = config.with_root_certificates(roots).with_no_client_auth();
        TlsStream::connect(config.into(), name.try_into().unwrap(), socket).await
    }

    /// The server is called `localhost`, and the client receives `chunk_bytes` at a time.
    async fn handshake(
        version: &'static SupportedProtocolVersion,
        dialled: &'static str,
        chunk_bytes: usize,
    ) -> (io::Result<Client>, io::Result<Server>) {
        let identity = generate_self_signed().unwrap();
        let mut roots = RootCertStore::empty();
        roots.add(identity.current().cert[0].clone()).unwrap();
        let server = ServerConfig::builder_with_provider(crypto_provider().into());
        let server = server
            .with_protocol_versions(&[version])
            .unwrap()
            .with_no_client_auth();
        let mut server = server.with_cert_resolver(Arc::new(identity));
        // So that the certificate spans several records.
        server.max_fragment_size = (chunk_bytes == 1).then_some(64);
        // The server would wait until the client has read them.
        server.send_tls13_tickets = 0;
        let (client_reads, server_writes) = duplex(chunk_bytes);
        let (server_reads, client_writes) = duplex(chunk_bytes.max(1000));
        tokio::join!(
            connect(roots, dialled, join(client_reads, client_writes)),
            TlsAcceptor::from(Arc::new(server)).accept(join(server_reads, server_writes))
        )
    }

    async fn connected(
        version: &'static SupportedProtocolVersion,
        chunk_bytes: usize,
    ) -> (Client, Server) {
        let (client, server) = handshake(version, "localhost", chunk_bytes).await;
        (client.unwrap(), server.unwrap())
    }

    async fn assert_passes(
        text: &[u8],
        from: &mut (impl AsyncWrite + Unpin),
        to: &mut (impl AsyncRead + Unpin),
    ) {
        let mut received = vec![0; text.len()];
        let send = async { from.write_all(text).await.and(from.flush().await) };
        tokio::try_join!(send, to.read_exact(&mut received)).unwrap();
        assert_eq!(received, text);
    }

    fn cause(error: &io::Error) -> &Error {
        error.get_ref().unwrap().downcast_ref().unwrap()
    }

    #[tokio::test]
    async fn data_passes_in_any_chunks_and_an_idle_connection_holds_no_buffer() {
        let text: Vec<_> = (0..=250).cycle().take(20_000).collect();
        for version in [&TLS12, &TLS13] {
            for chunk_bytes in [1, 1000, 1 << 20] {
                let (mut client, mut server) = connected(version, chunk_bytes).await;
                for length in [text.len(), 1] {
                    assert_passes(&text[..length], &mut client, &mut server).await;
                    assert_passes(&text[..length], &mut server, &mut client).await;
                    let buffers = [&client.incoming, &client.plaintext, &client.outgoing];
                    assert_eq!(buffers.map(Vec::capacity), [0; 3]);
                }
            }
        }
    }

    #[tokio::test]
    async fn the_server_may_update_the_keys() {
        let (mut client, mut server) = connected(&TLS13, 1 << 20).await;
        for _ in 0..3 {
            server.get_mut().1.refresh_traffic_keys().unwrap();
            assert_passes(b"reply", &mut server, &mut client).await;
            assert_passes(&[7; MAX_PLAINTEXT_BYTES], &mut client, &mut server).await;
        }
    }

    #[tokio::test]
    async fn only_a_close_notify_ends_the_data() {
        let (mut client, mut server) = connected(&TLS13, 1 << 20).await;
        server.write_all(b"whole").await.unwrap();
        server.shutdown().await.unwrap();
        let mut text = String::new();
        client.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "whole");
        let error = client.write_all(b"request").await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::BrokenPipe);

        let (mut client, server) = connected(&TLS13, 1 << 20).await;
        drop(server);
        let error = client.read_u8().await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::UnexpectedEof);
    }

    #[tokio::test]
    async fn a_shutdown_sends_close_notify_whichever_side_begins() {
        for server_begins in [false, true] {
            let (mut client, mut server) = connected(&TLS13, 1 << 20).await;
            if server_begins {
                server.shutdown().await.unwrap();
                assert_eq!(client.read(&mut [0]).await.unwrap(), 0);
            }
            client.shutdown().await.unwrap();
            client.shutdown().await.unwrap();
            assert_eq!(server.read(&mut [0]).await.unwrap(), 0);
        }
    }

    #[tokio::test]
    async fn an_end_during_the_handshake_is_named() {
        let socket = join(tokio::io::empty(), tokio::io::sink());
        let result = connect(RootCertStore::empty(), "localhost", socket).await;
        let message = result.err().unwrap().to_string();
        assert_eq!(message, "the connection ended during the TLS handshake");
    }

    #[tokio::test]
    async fn a_damaged_record_fails_the_connection_for_good() {
        let (mut client, mut server) = connected(&TLS13, 1 << 20).await;
        let record = [[23, 3, 3, 0, 32].as_slice(), &[0; 32]].concat();
        server.get_mut().0.write_all(&record).await.unwrap();
        let error = client.read_u8().await.unwrap_err();
        assert_eq!(cause(&error), &Error::DecryptError);

        let errors = [client.read_u8().await.err(), client.write_u8(0).await.err()];
        let kinds = errors.map(|it| it.unwrap().kind());
        assert_eq!(kinds, [io::ErrorKind::BrokenPipe; 2]);
    }

    #[tokio::test]
    async fn both_sides_learn_why_a_certificate_was_refused() {
        for version in [&TLS12, &TLS13] {
            let (client, server) = handshake(version, "another", 1 << 20).await;
            assert!(matches!(
                cause(&client.err().unwrap()),
                Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. })
            ));
            assert_eq!(
                cause(&server.unwrap_err()),
                &Error::AlertReceived(AlertDescription::BadCertificate)
            );
        }
    }

    #[tokio::test]
    async fn a_handshake_message_that_never_ends_is_refused() {
        let (near, mut far) = duplex(1 << 20);
        let hello_of_60_kib = [22, 3, 3, 0, 4, 2, 0, 0xf0, 0];
        let one_more_byte = [22, 3, 3, 0, 1, 0];
        let sent = [hello_of_60_kib.to_vec(), one_more_byte.repeat(20_000)].concat();
        far.write_all(&sent).await.unwrap();
        let result = connect(RootCertStore::empty(), "localhost", near).await;
        let error = result.err().unwrap();
        assert_eq!(error.to_string(), "a TLS message is over 64 KiB");
    }
}
