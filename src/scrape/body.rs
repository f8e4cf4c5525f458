//! Copies a reply's body to a sink, within a limit, and inflates it on the way.

use std::io::{self, BufRead, Read, Write};

use bytes::{Buf, Bytes};
use flate2::bufread::GzDecoder;
use futures::{Stream, TryStreamExt};
use parking_lot::Mutex;

/// An inflater's state is aligned, and glibc does not give a freed aligned block to the next request
/// of that size. A new one for each scrape leaves 24 MiB of holes at 1,000 nodes.
static SPARE_INFLATERS: Mutex<Vec<Inflater>> = Mutex::new(Vec::new());
/// Each has about 45 KiB.
const MAX_SPARE_INFLATERS: usize = 64;

/// flate2's writer would be simpler to feed, but cannot be reset.
type Inflater = Box<GzDecoder<Arrived>>;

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

/// Like [`copy`], for gzip.
pub async fn inflate(
    chunks: impl Stream<Item = io::Result<Bytes>> + Unpin,
    sink: &mut impl Write,
    allowance: usize,
) -> io::Result<()> {
    let progress = Progress::Nothing;
    let mut inflating = Inflating { sink, progress };
    copy(chunks, &mut inflating, allowance).await?;
    match inflating.progress {
        Progress::WholeMembers => Ok(()),
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

struct Inflating<W> {
    sink: W,
    progress: Progress,
}

/// An inflater is held only within a member, so bodies that arrive in one chunk share a few.
enum Progress {
    Nothing,
    WithinMember(Inflater),
    WholeMembers,
}

impl<W: Write> Inflating<W> {
    /// Inflates up to the end of a member, and returns what lies beyond.
    fn feed(&mut self, chunk: Bytes) -> io::Result<Bytes> {
        let spare = || SPARE_INFLATERS.lock().pop();
        let mut inflater = match std::mem::replace(&mut self.progress, Progress::WholeMembers) {
            Progress::WithinMember(inflater) => inflater,
            _ => spare().unwrap_or_else(|| Box::new(GzDecoder::new(Arrived::default()))),
        };
        *inflater.get_mut() = Arrived(chunk);
        let copied = io::copy(&mut inflater, &mut self.sink);
        if matches!(&copied, Err(error) if error.kind() == io::ErrorKind::WouldBlock) {
            self.progress = Progress::WithinMember(inflater);
            return Ok(Bytes::new());
        }
        let Arrived(rest) = inflater.reset(Arrived::default());
        let mut spares = SPARE_INFLATERS.lock();
        if spares.len() < MAX_SPARE_INFLATERS {
            spares.push(inflater);
        }
        copied.map(|_| rest)
    }
}

impl<W: Write> Write for Inflating<W> {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        let mut rest = Bytes::copy_from_slice(chunk);
        while !rest.is_empty() {
            rest = self.feed(rest)?;
        }
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

/// Once it is read, it would block: the inflater then keeps its place.
#[derive(Default)]
struct Arrived(Bytes);

impl BufRead for Arrived {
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

impl Read for Arrived {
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
        let result = inflate(chunks, &mut text, sent.len()).await;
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
