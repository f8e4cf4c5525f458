//! From objects and errors to responses, in the form that the client asked for.

mod accept;
mod fields;
mod list;
mod object;
mod protobuf;
mod status;
mod stream;

pub use accept::{Clause, clauses, prefers_protobuf};
pub use fields::Fields;
pub use list::json_list;
pub use object::{Column, Metadata, Object, Renderer};
pub use protobuf::{Envelope, Message};
pub use status::ApiError;
pub use stream::Streams;
