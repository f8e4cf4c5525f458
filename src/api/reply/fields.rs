//! The fields of a protobuf message, written or measured straight from borrowed values.

use prost::encoding::{encode_varint, encoded_len_varint};

/// Supports field numbers up to 15, whose tags need one byte.
pub trait ProtobufWriter {
    fn write_varint(&mut self, tag: u8, number: u64);

    /// Starts a field whose `length` bytes are to follow.
    fn write_field_header(&mut self, tag: u8, length: usize);

    fn write_string(&mut self, tag: u8, text: &str);

    /// Writes a string that consists of a number and a suffix.
    fn write_suffixed_number(&mut self, tag: u8, number: u64, suffix: &str);

    fn write_message(&mut self, tag: u8, write: impl FnOnce(&mut Self));

    /// Writes whole fields that are encoded already.
    fn write_encoded(&mut self, fields: &[u8]);
}

impl ProtobufWriter for Vec<u8> {
    fn write_varint(&mut self, tag: u8, number: u64) {
        self.push(tag << 3);
        encode_varint(number, self);
    }

    #[inline]
    fn write_field_header(&mut self, tag: u8, length: usize) {
        self.push(tag << 3 | 2);
        match u8::try_from(length) {
            Ok(short @ 0..0x80) => self.push(short),
            _ => encode_varint(length as u64, self),
        }
    }

    #[inline]
    fn write_string(&mut self, tag: u8, text: &str) {
        self.write_field_header(tag, text.len());
        self.extend_from_slice(text.as_bytes());
    }

    #[inline]
    fn write_suffixed_number(&mut self, tag: u8, number: u64, suffix: &str) {
        self.write_message(tag, |text| {
            text.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
            text.extend_from_slice(suffix.as_bytes());
        });
    }

    #[inline]
    fn write_message(&mut self, tag: u8, write: impl FnOnce(&mut Self)) {
        self.write_field_header(tag, 0);
        let start = self.len();
        write(self);
        let length = self.len() - start;
        match u8::try_from(length) {
            Ok(short @ 0..0x80) => self[start - 1] = short,
            _ => widen_length_prefix(self, start, length),
        }
    }

    #[inline]
    fn write_encoded(&mut self, fields: &[u8]) {
        self.extend_from_slice(fields);
    }
}

/// Moves the content along when its length needs more than the one byte reserved before `start`.
fn widen_length_prefix(out: &mut Vec<u8>, start: usize, length: usize) {
    let width = encoded_len_varint(length as u64);
    out.resize(out.len() + width - 1, 0);
    out.copy_within(start..start + length, start + width - 1);
    encode_varint(length as u64, &mut &mut out[start - 1..]);
}

/// Counts the bytes that would be written, without reading any text.
pub struct LengthCounter(pub usize);

impl ProtobufWriter for LengthCounter {
    #[inline]
    fn write_varint(&mut self, _: u8, number: u64) {
        self.0 += 1 + encoded_len_varint(number);
    }

    #[inline]
    fn write_field_header(&mut self, tag: u8, length: usize) {
        self.write_varint(tag, length as u64);
    }

    #[inline]
    fn write_string(&mut self, tag: u8, text: &str) {
        self.write_message(tag, |it| it.0 += text.len());
    }

    #[inline]
    fn write_suffixed_number(&mut self, tag: u8, number: u64, suffix: &str) {
        let digits = number.checked_ilog10().unwrap_or(0) as usize + 1;
        self.write_message(tag, |it| it.0 += digits + suffix.len());
    }

    #[inline]
    fn write_message(&mut self, tag: u8, write: impl FnOnce(&mut Self)) {
        let start = self.0;
        write(self);
        self.write_field_header(tag, self.0 - start);
    }

    #[inline]
    fn write_encoded(&mut self, fields: &[u8]) {
        self.0 += fields.len();
    }
}
