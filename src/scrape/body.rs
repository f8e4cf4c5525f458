//! Copies a response body to a sink, up to a size limit, and decompresses it on the way.

use std::{
    cell::RefCell,
    io::{self, BufRead, Read, Write},
};

use bytes::{Buf, Bytes};
use flate2::bufread::GzDecoder;
use futures::{Stream, TryStreamExt};
use parking_lot::Mutex;

/// An inflater's state is aligned, and glibc does not give a freed aligned block to the next request
/// of that size. A new one for each scrape leaves 24 MiB of holes at 1,000 nodes.
static SPARE_INFLATERS: Mutex<Vec<Inflater>> = Mutex::new(Vec::new());
/// Each inflater takes about 45 KiB.
const MAX_SPARE_INFLATERS: usize = 64;

thread_local! {
    /// Holds a typical kubelet's whole page.
    static INFLATE_BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 64 * 1024]);
}

/// flate2's writer would be simpler to feed, but cannot be reset.
type Inflater = Box<GzDecoder<NonBlockingChunkReader>>;

/// `limit` applies to the bytes as they are sent, before any decompression.
pub async fn copy_limited(
    mut chunks: impl Stream<Item = io::Result<Bytes>> + Unpin,
    sink: &mut impl Write,
    mut limit: usize,
) -> io::Result<()> {
    while let Some(chunk) = chunks.try_next().await? {
        limit = limit
            .checked_sub(chunk.len())
            .ok_or(io::ErrorKind::FileTooLarge)?;
        sink.write_all(&chunk)?;
    }
    Ok(())
}

/// Like [`copy_limited`], for a gzipped body.
pub async fn gunzip_limited(
    chunks: impl Stream<Item = io::Result<Bytes>> + Unpin,
    sink: &mut impl Write,
    limit: usize,
) -> io::Result<()> {
    let progress = GzipState::NotStarted;
    let mut inflating = InflatingWriter { sink, progress };
    copy_limited(chunks, &mut inflating, limit).await?;
    match inflating.progress {
        GzipState::BetweenMembers => Ok(()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

struct InflatingWriter<W> {
    sink: W,
    progress: GzipState,
}

/// An inflater is held only within a gzip member, so bodies that arrive in one chunk share a few.
enum GzipState {
    NotStarted,
    WithinMember(Inflater),
    BetweenMembers,
}

impl<W: Write> InflatingWriter<W> {
    /// Inflates up to the end of a gzip member, and returns the remaining bytes.
    fn inflate_member(&mut self, chunk: Bytes) -> io::Result<Bytes> {
        let spare = || SPARE_INFLATERS.lock().pop();
        let mut inflater = match std::mem::replace(&mut self.progress, GzipState::BetweenMembers) {
            GzipState::WithinMember(inflater) => inflater,
            _ => spare()
                .unwrap_or_else(|| Box::new(GzDecoder::new(NonBlockingChunkReader::default()))),
        };
        *inflater.get_mut() = NonBlockingChunkReader(chunk);
        let copied = copy_inflated(&mut inflater, &mut self.sink);
        if matches!(&copied, Err(error) if error.kind() == io::ErrorKind::WouldBlock) {
            self.progress = GzipState::WithinMember(inflater);
            return Ok(Bytes::new());
        }
        let NonBlockingChunkReader(rest) = inflater.reset(NonBlockingChunkReader::default());
        let mut spares = SPARE_INFLATERS.lock();
        if spares.len() < MAX_SPARE_INFLATERS {
            spares.push(inflater);
        }
        copied.map(|()| rest)
    }
}

impl<W: Write> Write for InflatingWriter<W> {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        let mut rest = Bytes::copy_from_slice(chunk);
        while !rest.is_empty() {
            rest = self.inflate_member(rest)?;
        }
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

/// `io::copy` is 50 % slower, because its buffer is only 8 KiB.
fn copy_inflated(inflater: &mut Inflater, sink: &mut impl Write) -> io::Result<()> {
    INFLATE_BUFFER.with_borrow_mut(|buffer| {
        while let count @ 1.. = inflater.read(buffer)? {
            sink.write_all(&buffer[..count])?;
        }
        Ok(())
    })
}

/// Returns `WouldBlock` once it is empty, so that the inflater can resume with the next chunk.
#[derive(Default)]
struct NonBlockingChunkReader(Bytes);

impl BufRead for NonBlockingChunkReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.0.is_empty() {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(&self.0)
    }

    fn consume(&mut self, count: usize) {
        self.0.advance(count);
    }
}

impl Read for NonBlockingChunkReader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(into)?;
        self.consume(count);
        Ok(count)
    }
}

#[cfg(test)]
pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[cfg(test)]
mod tests {
    use futures::stream;

    use super::*;

    async fn inflated(sent: &[u8], chunk_bytes: usize) -> Option<String> {
        let chunks = sent.chunks(chunk_bytes);
        let chunks = stream::iter(chunks.map(|it| Ok(Bytes::copy_from_slice(it))));
        let mut text = Vec::new();
        let result = gunzip_limited(chunks, &mut text, sent.len()).await;
        result.ok().map(|()| String::from_utf8(text).unwrap())
    }

    #[tokio::test]
    async fn a_body_inflates_alike_in_any_chunks_and_a_broken_one_leaves_nothing_behind() {
        assert_eq!(inflated(b"", 1).await, None);
        let varied: Vec<_> = (0..9000_u64).map(|it| it.pow(3).to_string()).collect();
        for text in [String::new(), "a".repeat(200_000), varied.join("\n")] {
            let sent = gzip(&text);
            let mut wrong_sum = sent.clone();
            wrong_sum[sent.len() - 8] ^= 1;
            let broken = [
                wrong_sum,
                sent[..sent.len() - 1].to_vec(),
                sent[..sent.len() - 9].to_vec(),
                [&sent, &sent[..5]].concat(),
                [&sent, b"and then some text".as_slice()].concat(),
            ];
            for size in [1, 7, 1024, sent.len(), usize::MAX] {
                for body in &broken {
                    assert_eq!(inflated(body, size).await, None);
                }
                assert_eq!(inflated(&sent.repeat(2), size).await, Some(text.repeat(2)));
                assert_eq!(inflated(&sent, size).await.as_ref(), Some(&text));
            }
        }
    }
}
