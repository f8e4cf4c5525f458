//! The media type and magic number of Kubernetes' protobuf encoding.

pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
/// Comes before the envelope, which has the type in field 1 and the object in field 2.
pub const MAGIC: &[u8] = b"k8s\0";
