//! The path of every request: read it, authenticate, authorize, answer.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::State,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, Method, header, request::Parts};

use super::{
    Authenticator, Authorizer, Health, ResourceMetrics,
    auth::Peer,
    catalog::Group,
    discovery, metrics, openapi,
    reply::{ApiError, Streams},
    request::{Call, ResourcePath},
};

const GROUPS: &[&Group] = &[&metrics::GROUP];

pub struct Api {
    pub authenticator: Authenticator,
    pub authorizer: Authorizer,
    pub health: Health,
    pub metrics: ResourceMetrics,
    pub streams: Streams,
}

impl Api {
    pub fn into_router(self) -> Router {
        // One handler takes every path, so that no second reading of it can differ from RBAC's.
        Router::new().fallback(handle).with_state(Arc::new(self))
    }
}

async fn handle(
    State(api): State<Arc<Api>>,
    Extension(peer): Extension<Arc<Peer>>,
    head: Parts,
) -> Response {
    let mut response = api.respond(&peer, &head).await.into_response();
    let headers = response.headers_mut();
    headers.insert(
        header::CACHE_CONTROL,
        HeaderValue::from_static("no-cache, private"),
    );
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    response
}

impl Api {
    async fn respond(&self, peer: &Peer, head: &Parts) -> Result<Response, ApiError> {
        let call = Call::parse(head)?;
        let user = self.authenticator.authenticate(peer, &head.headers).await?;
        self.authorizer.authorize(&user, &call).await?;
        match &call.resource {
            Some(path) => self.serve_resource(&call, path),
            None if matches!(call.method, Method::GET | Method::HEAD) => {
                self.serve_path(&call).ok_or_else(ApiError::no_such_path)
            }
            None => Err(ApiError::method_not_allowed(
                "only GET is allowed on this path",
            )),
        }
    }

    fn serve_resource(&self, call: &Call, path: &ResourcePath) -> Result<Response, ApiError> {
        if !GROUPS.iter().any(|group| group.has(path)) {
            return Err(ApiError::no_such_path());
        }
        let verb = call.verb();
        if !matches!(&*verb, "get" | "list") {
            let verb = if verb.is_empty() {
                call.method.as_str()
            } else {
                &verb
            };
            return Err(ApiError::method_not_allowed(format!(
                "{verb} is not supported on resources of kind \"{}.{}\"",
                path.resource, path.group
            )));
        }
        self.metrics.respond(call, path, &self.streams)
    }

    fn serve_path(&self, call: &Call) -> Option<Response> {
        match &call.path.trim_matches('/').split('/').collect::<Vec<_>>()[..] {
            ["livez"] => Some(Health::live()),
            ["readyz" | "healthz"] => Some(self.health.ready(call.param("verbose").is_some())),
            ["version"] => Some(discovery::version()),
            ["apis", rest @ ..] => discovery::respond(GROUPS, rest, &call.accept),
            ["openapi", rest @ ..] => Some(Json(openapi::document(GROUPS, rest)?).into_response()),
            _ => None,
        }
    }
}
