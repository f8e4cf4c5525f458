//! From objects and errors to responses, in the form that the client asked for.

mod accept;
mod list;
mod object;
mod status;
mod stream;

pub use accept::{Clause, clauses};
pub use list::json_list;
pub use object::{Column, Metadata, Object, Renderer};
pub use status::ApiError;
pub use stream::Streams;
