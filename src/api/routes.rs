//! The path of every request: read it, authenticate, authorize, answer.

use std::{sync::Arc, time::Instant};

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::State,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, Method, header, request::Parts};

use super::{
    Authenticator, Authorizer, CustomMetrics, Health, Telemetry,
    auth::Peer,
    catalog::Group,
    custom, diagnostics, discovery,
    handler::ResourceRequest,
    metrics, openapi, quota,
    reply::{ApiError, Streams},
    request::{Call, ResourcePath},
    sources::Sources,
    telemetry::OTHER_GROUP,
};

const GROUPS: &[&Group] = &[
    &metrics::GROUP,
    &diagnostics::GROUP,
    &quota::GROUP,
    &custom::GROUP,
];

pub struct Api {
    pub authenticator: Authenticator,
    pub authorizer: Authorizer,
    pub health: Health,
    pub sources: Sources,
    pub custom: Option<CustomMetrics>,
    pub telemetry: Telemetry,
    pub streams: Streams,
}

impl Api {
    pub fn into_router(self) -> Router {
        (self.telemetry).start_at_zero(GROUPS.iter().map(|it| it.name));
        // The groups' tables route by the parsed path. axum would read the path a second time, and
        // could read it differently from RBAC.
        Router::new().fallback(handle).with_state(Arc::new(self))
    }
}

async fn handle(
    State(api): State<Arc<Api>>,
    Extension(peer): Extension<Arc<Peer>>,
    head: Parts,
    body: Body,
) -> Response {
    let began = Instant::now();
    let (group, mut response) = match Call::parse(&head) {
        Ok(call) => (
            group_of(&call),
            api.respond(&peer, &head, &call, body).await.into_response(),
        ),
        Err(error) => (None, error.into_response()),
    };
    api.telemetry.count(
        group.map_or(OTHER_GROUP, |group| group.name),
        response.status(),
        began.elapsed(),
    );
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
    async fn respond(
        &self,
        peer: &Peer,
        head: &Parts,
        call: &Call,
        body: Body,
    ) -> Result<Response, ApiError> {
        let user = self.authenticator.authenticate(peer, &head.headers).await?;
        self.authorizer.authorize(&user, call).await?;
        match &call.resource {
            Some(path) => self.serve_resource(call, path, body).await,
            None if matches!(call.method, Method::GET | Method::HEAD) => {
                self.serve_path(call).ok_or_else(ApiError::no_such_path)
            }
            None => Err(ApiError::method_not_allowed(
                "only GET is allowed on this path",
            )),
        }
    }

    async fn serve_resource(
        &self,
        call: &Call,
        path: &ResourcePath,
        body: Body,
    ) -> Result<Response, ApiError> {
        let (verbs, handler) = group_of(call)
            .and_then(|group| group.route(path))
            .ok_or_else(ApiError::no_such_path)?;
        let verb = call.verb();
        if !verbs.names().contains(&&*verb) {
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
        if !self.sources.index.is_synced() {
            return Err(ApiError::unavailable(
                "Plimsoll has not listed the cluster's nodes and pods yet",
            ));
        }
        handler(ResourceRequest {
            call,
            path,
            body,
            sources: &self.sources,
            streams: &self.streams,
            custom: self.custom.as_ref(),
        })
        .await
    }

    fn serve_path(&self, call: &Call) -> Option<Response> {
        match &call.path.trim_matches('/').split('/').collect::<Vec<_>>()[..] {
            ["livez"] => Some(Health::live()),
            ["readyz" | "healthz"] => Some(self.health.ready(call.param("verbose").is_some())),
            ["metrics"] => Some(self.telemetry.respond()),
            ["version"] => Some(discovery::version()),
            ["apis", rest @ ..] => {
                let metrics = self
                    .custom
                    .as_ref()
                    .map(CustomMetrics::metrics)
                    .unwrap_or_default();
                discovery::respond(&self.groups(), &metrics, rest, &call.accept)
            }
            ["openapi", rest @ ..] => {
                Some(Json(openapi::document(&self.groups(), rest)?).into_response())
            }
            _ => None,
        }
    }

    /// Those that are switched on.
    fn groups(&self) -> Vec<&'static Group> {
        let is_on = |group: &&Group| group.name != custom::GROUP.name || self.custom.is_some();
        GROUPS.iter().copied().filter(is_on).collect()
    }
}

fn group_of(call: &Call) -> Option<&'static Group> {
    let path = call.resource.as_ref()?;
    GROUPS
        .iter()
        .copied()
        .find(|group| group.name == path.group)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_schema_belongs_to_a_path() {
        let document = openapi::document(GROUPS, &["v2"]).unwrap();
        let paths = document["paths"].to_string();
        for name in document["definitions"].as_object().unwrap().keys() {
            assert!(paths.contains(&format!("/{name}\"")), "{name}");
        }
    }
}
