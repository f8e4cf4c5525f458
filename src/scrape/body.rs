//! Copies a reply's body to a sink, within a limit, and inflates it on the way.

use std::{
    cell::RefCell,
    io::{self, Write},
};

use bytes::{Buf, Bytes, buf::Reader};
use flate2::{bufread::GzDecoder, write::MultiGzDecoder};
use futures::{Stream, StreamExt, TryStreamExt, stream};

/// Enough for the compressed page of a full node.
const SHORT_BYTES: usize = 64 * 1024;

thread_local! {
    /// An inflater's state is aligned, and glibc does not give a freed aligned block to the next
    /// request of that size. One for each scrape left 24 MiB of holes at 1,000 nodes.
    static INFLATER: RefCell<GzDecoder<Reader<Bytes>>> =
        RefCell::new(GzDecoder::new(Bytes::new().reader()));
}

/// `allowance` limits the body as it is sent.
pub async fn copy(
    mut chunks: impl Stream<Item = io::Result<Bytes>> + Unpin,
    sink: &mut impl Write,
    mut allowance: usize,
) -> io::Result<()> {
    while let Some(chunk) = chunks.try_next().await? {
        allowance = allowance
            .checked_sub(chunk.len())
            .ok_or(io::ErrorKind::FileTooLarge)?;
        sink.write_all(&chunk)?;
    }
    Ok(())
}

/// Like [`copy`], for gzip. Only a long body gets an inflater of its own.
pub async fn inflate(
    mut chunks: impl Stream<Item = io::Result<Bytes>> + Unpin,
    sink: &mut impl Write,
    allowance: usize,
) -> io::Result<()> {
    let mut start = Vec::new();
    while start.len() <= SHORT_BYTES.min(allowance) {
        match chunks.try_next().await? {
            Some(chunk) => start.extend_from_slice(&chunk),
            None => return inflate_whole(start.into(), sink),
        }
    }
    let chunks = stream::iter([Ok(start.into())]).chain(chunks);
    let mut inflater = MultiGzDecoder::new(sink);
    copy(chunks, &mut inflater, allowance).await?;
    inflater.try_finish()
}

fn inflate_whole(mut members: Bytes, sink: &mut impl Write) -> io::Result<()> {
    INFLATER.with_borrow_mut(|inflater| {
        loop {
            inflater.reset(members.reader());
            io::copy(inflater, sink)?;
            members = std::mem::take(inflater.get_mut().get_mut());
            if members.is_empty() {
                return Ok(());
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use flate2::{Compression, write::GzEncoder};

    use super::*;

    fn stored(text: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
        encoder.write_all(text).unwrap();
        encoder.finish().unwrap()
    }

    async fn inflated(sent: &[u8]) -> Option<Vec<u8>> {
        let chunks = sent.chunks(1024).map(|it| Ok(Bytes::copy_from_slice(it)));
        let mut text = Vec::new();
        let result = inflate(stream::iter(chunks), &mut text, sent.len()).await;
        result.ok().map(|()| text)
    }

    #[tokio::test]
    async fn short_and_long_bodies_inflate_alike_and_a_broken_one_leaves_nothing_behind() {
        assert_eq!(inflated(b"").await, None);
        for length in [1, SHORT_BYTES - 30, SHORT_BYTES, SHORT_BYTES * 3] {
            let text = b"a".repeat(length);
            let sent = stored(&text);
            let mut corrupt = sent.clone();
            corrupt[sent.len() - 9] = b'b';
            assert_eq!(inflated(&corrupt).await, None);
            assert_eq!(inflated(&sent[..sent.len() - 1]).await, None);
            assert_eq!(inflated(&sent[..sent.len() - 9]).await, None);
            assert_eq!(inflated(&sent.repeat(2)).await, Some(text.repeat(2)));
            assert_eq!(inflated(&sent).await, Some(text));
        }
    }
}
