//! Authenticates to kubelets with the same token as to the API server, refreshed in the same way.

use std::future::ready;

use bytes::Bytes;
use http::Response;
use http_body_util::Empty;
use kube::client::ConfigExt;
use tower::{BoxError, Layer, ServiceExt, service_fn, util::BoxCloneSyncService};

use crate::model::{ScrapeError, ScrapeErrorKind};

type Request = http::Request<Empty<Bytes>>;

pub struct KubeletCredentials(Option<BoxCloneSyncService<Request, Response<Request>, BoxError>>);

impl KubeletCredentials {
    pub fn from_config(config: &kube::Config) -> Result<Self, kube::Error> {
        // kube offers its token refresh only as a layer, so put that around a service that
        // returns the request it is given.
        let echo = service_fn(|request: Request| ready(Ok::<_, BoxError>(Response::new(request))));
        let signer = config
            .auth_layer()?
            .map(|layer| BoxCloneSyncService::new(layer.layer(echo)));
        Ok(Self(signer))
    }

    pub(in crate::scrape) async fn add_auth_header(
        &self,
        request: Request,
    ) -> Result<Request, ScrapeError> {
        let Some(signer) = self.0.clone() else {
            return Ok(request);
        };
        signer
            .oneshot(request)
            .await
            .map(Response::into_body)
            .map_err(|error| ScrapeErrorKind::Unauthorized.with_source(&*error))
    }
}
