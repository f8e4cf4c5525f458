//! Reads the cluster for the checks. Every request has a timeout.

use std::{error::Error, fmt::Debug, time::Duration};

use http::{Request, header::DATE};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use k8s_openapi::{
    NamespaceResourceScope,
    api::authorization::v1::{SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{
    Api, Client, Resource,
    api::{ListParams, PostParams},
    core::PartialObjectMeta,
};
use serde::de::DeserializeOwned;

use crate::setup::list::list_objects;

const DEADLINE: Duration = Duration::from_secs(10);

pub type CheckResult<T> = Result<T, CheckError>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CheckError {
    #[error("{message}")]
    Status { code: u16, message: String },
    #[error("no answer within {DEADLINE:?}")]
    TimedOut,
    #[error("{0}")]
    Failed(String),
    #[error("Plimsoll is not installed")]
    NotInstalled,
}

impl From<kube::Error> for CheckError {
    fn from(error: kube::Error) -> Self {
        if let kube::Error::Api(status) = error {
            return Self::Status {
                code: status.code,
                message: status.message.trim().to_owned(),
            };
        }
        // kube's own layers repeat each other; the innermost error says what happened.
        let outermost: &dyn Error = &error;
        let chain = std::iter::successors(Some(outermost), |it| (*it).source());
        Self::Failed(chain.last().unwrap_or(outermost).to_string())
    }
}

pub trait ReadableResource: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned {}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned> ReadableResource for K {}

pub struct ClusterReader(Client);

impl ClusterReader {
    pub fn new(client: Client) -> Self {
        Self(client)
    }

    /// The API server's time, since the clock of the user's machine has no bearing on the cluster.
    pub async fn api_server_time(&self) -> CheckResult<Timestamp> {
        let request = build_get_request("/version")?.map(Into::into);
        let reply = with_timeout(self.0.send(request)).await?;
        if reply.status() == http::StatusCode::UNAUTHORIZED {
            return Err(CheckError::Failed("it refuses your credentials".into()));
        }
        let date = reply.headers().get(DATE);
        let time = date.and_then(|it| DateTimeParser::new().parse_timestamp(it).ok());
        Ok(time.unwrap_or_else(Timestamp::now))
    }

    pub async fn get<K>(&self, namespace: &str, name: &str) -> CheckResult<Option<K>>
    where
        K: ReadableResource<Scope = NamespaceResourceScope>,
    {
        with_timeout(Api::namespaced(self.0.clone(), namespace).get_opt(name)).await
    }

    pub async fn get_cluster_scoped<K: ReadableResource>(&self, name: &str) -> CheckResult<K> {
        with_timeout(Api::all(self.0.clone()).get(name)).await
    }

    pub async fn list<K>(&self, namespace: &str, labels: &str) -> CheckResult<Vec<K>>
    where
        K: ReadableResource<Scope = NamespaceResourceScope>,
    {
        let which = ListParams::default().labels(labels);
        (self.list_path(&K::url_path(&(), Some(namespace)), &which)).await
    }

    pub async fn list_all<K: ReadableResource>(&self, which: &ListParams) -> CheckResult<Vec<K>> {
        self.list_path(&K::url_path(&(), None), which).await
    }

    /// For a cluster-wide kind whose objects are large.
    pub async fn list_metadata<K: ReadableResource>(
        &self,
    ) -> CheckResult<Vec<PartialObjectMeta<K>>> {
        let api = Api::<PartialObjectMeta<K>>::all(self.0.clone());
        Ok(with_timeout(api.list(&ListParams::default())).await?.items)
    }

    pub async fn list_path<K: DeserializeOwned>(
        &self,
        path: &str,
        which: &ListParams,
    ) -> CheckResult<Vec<K>> {
        with_timeout(list_objects(&self.0, path, which)).await
    }

    pub async fn get_path<T: DeserializeOwned>(&self, path: &str) -> CheckResult<T> {
        with_timeout(self.0.request(build_get_request(path)?)).await
    }

    pub async fn is_allowed(&self, spec: SubjectAccessReviewSpec) -> CheckResult<bool> {
        let review = SubjectAccessReview {
            spec,
            ..SubjectAccessReview::default()
        };
        let api = Api::all(self.0.clone());
        let answer = with_timeout(api.create(&PostParams::default(), &review)).await?;
        Ok(answer.status.is_some_and(|it| it.allowed))
    }
}

fn build_get_request(path: &str) -> CheckResult<Request<Vec<u8>>> {
    let request = Request::get(path).body(Vec::new());
    request.map_err(|error| CheckError::Failed(error.to_string()))
}

async fn with_timeout<T>(call: impl Future<Output = kube::Result<T>>) -> CheckResult<T> {
    let answer = tokio::time::timeout(DEADLINE, call).await;
    Ok(answer.map_err(|_| CheckError::TimedOut)??)
}
