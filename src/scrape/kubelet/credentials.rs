//! Gives kubelets the token that the API server gets, kept as fresh.

use std::future::ready;

use bytes::Bytes;
use http::Response;
use http_body_util::Empty;
use kube::client::ConfigExt;
use tower::{BoxError, Layer, ServiceExt, service_fn, util::BoxCloneSyncService};

use crate::model::{Cause, ScrapeFault};

type Request = http::Request<Empty<Bytes>>;

pub struct Credentials(Option<BoxCloneSyncService<Request, Response<Request>, BoxError>>);

impl Credentials {
    pub fn of(config: &kube::Config) -> Result<Self, kube::Error> {
        // kube offers its token refresh only as a layer, so put that around a service that
        // returns the request it is given.
        let echo = service_fn(|request: Request| ready(Ok::<_, BoxError>(Response::new(request))));
        let signer = config
            .auth_layer()?
            .map(|layer| BoxCloneSyncService::new(layer.layer(echo)));
        Ok(Self(signer))
    }

    pub(in crate::scrape) async fn sign(&self, request: Request) -> Result<Request, ScrapeFault> {
        let Some(signer) = self.0.clone() else {
            return Ok(request);
        };
        signer
            .oneshot(request)
            .await
            .map(Response::into_body)
            .map_err(|error| Cause::Unauthorized.caused_by(&*error))
    }
}
