//! From objects and errors to responses, in the form that the client asked for.

mod accept;
mod fields;
mod list;
mod object;
mod protobuf;
mod status;
mod stream;

pub use accept::{AcceptClause, json_clauses, prefers_protobuf};
pub use fields::{LengthCounter, ProtobufWriter};
pub use list::stream_json_list;
pub use object::{Column, ObjectRenderer, ServedMetadata, ServedObject};
pub use protobuf::{Envelope, ItemQueue, ProtobufMessage, write_item};
pub use status::ApiError;
pub use stream::StreamLimiter;
