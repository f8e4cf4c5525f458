//! Reads and writes one message. No buffer outlives it, since a server has a connection to every node.

use std::io;

use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// Twice what a report on the most containers needs.
const MAX_MESSAGE_BYTES: u32 = 1 << 20;

/// If this is cancelled, the stream must not be read again.
pub async fn read_message<M: Message + Default>(
    stream: &mut (impl AsyncRead + Unpin),
) -> io::Result<M> {
    let length = stream.read_u32().await?;
    if length > MAX_MESSAGE_BYTES {
        return Err(io::Error::other(format!(
            "a message has {length} bytes, and the limit is {MAX_MESSAGE_BYTES}"
        )));
    }
    let mut bytes = vec![0; length as usize];
    stream.read_exact(&mut bytes).await?;
    Ok(M::decode(&*bytes)?)
}

pub async fn write_message(
    stream: &mut (impl AsyncWrite + Unpin),
    message: &impl Message,
) -> io::Result<()> {
    let length = u32::try_from(message.encoded_len()).map_err(io::Error::other)?;
    let mut bytes = length.to_be_bytes().to_vec();
    message.encode(&mut bytes)?;
    stream.write_all(&bytes).await?;
    stream.flush().await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::usage_protocol::WatchRequest;

    #[tokio::test]
    async fn a_message_has_a_fixed_encoding_and_a_limit() {
        let (request, mut bytes) = (
            WatchRequest {
                container_ids: vec![7],
            },
            Vec::new(),
        );
        write_message(&mut bytes, &request).await.unwrap();
        assert_eq!(bytes, [0, 0, 0, 10, 0x0a, 8, 7, 0, 0, 0, 0, 0, 0, 0]);
        assert_eq!(
            read_message::<WatchRequest>(&mut &*bytes).await.unwrap(),
            request
        );
        let error = read_message::<WatchRequest>(&mut &b"GET / HTTP/1.1"[..])
            .await
            .unwrap_err();
        assert!(error.to_string().contains("the limit is"), "{error}");
    }
}
