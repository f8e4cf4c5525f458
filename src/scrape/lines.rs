//! Cuts a stream of chunks into lines, copying only a line that spans two chunks.

use std::io;

/// A longer line is skipped.
const MAX_LINE_BYTES: usize = 64 * 1024;

pub struct LineSplitter<F> {
    on_line: F,
    /// The start of a line whose end has not arrived. One byte over the limit marks it too long.
    partial: Vec<u8>,
    bytes_left: usize,
}

impl<F: FnMut(&[u8])> LineSplitter<F> {
    /// Writing more than `max_bytes` in all fails with [`io::ErrorKind::FileTooLarge`].
    pub fn new(max_bytes: usize, on_line: F) -> Self {
        Self {
            on_line,
            partial: Vec::new(),
            bytes_left: max_bytes,
        }
    }

    /// Passes on the last line, if it has no newline.
    pub fn finish(mut self) {
        self.end_line(&[]);
    }

    fn end_line(&mut self, tail: &[u8]) {
        let line = if self.partial.is_empty() {
            tail
        } else {
            self.buffer_partial(tail);
            &self.partial
        };
        if (1..=MAX_LINE_BYTES).contains(&line.len()) {
            (self.on_line)(line);
        }
        self.partial.clear();
    }

    fn buffer_partial(&mut self, bytes: &[u8]) {
        let free = MAX_LINE_BYTES + 1 - self.partial.len();
        self.partial
            .extend_from_slice(&bytes[..bytes.len().min(free)]);
    }
}

impl<F: FnMut(&[u8])> io::Write for LineSplitter<F> {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        self.bytes_left = self
            .bytes_left
            .checked_sub(chunk.len())
            .ok_or(io::ErrorKind::FileTooLarge)?;
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', chunk) {
            self.end_line(&chunk[start..end]);
            start = end + 1;
        }
        self.buffer_partial(&chunk[start..]);
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    fn lines_of(text: &str, chunk_size: usize) -> Vec<String> {
        let mut found = Vec::new();
        let keep = |line: &[u8]| found.push(String::from_utf8(line.to_vec()).unwrap());
        let mut lines = LineSplitter::new(text.len(), keep);
        for chunk in text.as_bytes().chunks(chunk_size) {
            lines.write_all(chunk).unwrap();
        }
        lines.finish();
        found
    }

    #[test]
    fn only_the_overlong_line_is_skipped() {
        let text = format!("a\n{}\nb", "x".repeat(MAX_LINE_BYTES * 3));
        for chunk_size in [1000, text.len()] {
            assert_eq!(lines_of(&text, chunk_size), ["a", "b"]);
        }
    }

    #[test]
    fn the_limit_counts_all_chunks() {
        let mut lines = LineSplitter::new(5, |_: &[u8]| ());
        lines.write_all(b"abc").unwrap();
        assert_eq!(
            lines.write_all(b"def").unwrap_err().kind(),
            io::ErrorKind::FileTooLarge
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn where_chunks_end_makes_no_difference(text in "[abé\n]{0,40}", chunk_size in 1..9usize) {
            let expected: Vec<_> = text.lines().filter(|line| !line.is_empty()).collect();
            prop_assert_eq!(lines_of(&text, chunk_size), expected);
        }
    }
}
