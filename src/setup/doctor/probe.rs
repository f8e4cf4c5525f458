//! Reads the cluster. Every call ends by a deadline, with a fact or with the reason there is none.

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

use crate::setup::list::list;

const DEADLINE: Duration = Duration::from_secs(10);

pub type Fact<T> = Result<T, Unknown>;

/// Why a fact could not be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unknown {
    #[error("{message}")]
    Status { code: u16, message: String },
    #[error("no answer within {DEADLINE:?}")]
    TimedOut,
    #[error("{0}")]
    Failed(String),
    #[error("Plimsoll is not installed")]
    NotInstalled,
}

impl From<kube::Error> for Unknown {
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

pub trait Object: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned {}

impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned> Object for K {}

pub struct Probe(Client);

impl Probe {
    pub fn new(client: Client) -> Self {
        Self(client)
    }

    /// The API server's time, since the clock of the user's machine has no bearing on the cluster.
    pub async fn time(&self) -> Fact<Timestamp> {
        let request = get("/version")?.map(Into::into);
        let reply = in_time(self.0.send(request)).await?;
        if reply.status() == http::StatusCode::UNAUTHORIZED {
            return Err(Unknown::Failed("it refuses your credentials".into()));
        }
        let date = reply.headers().get(DATE);
        let time = date.and_then(|it| DateTimeParser::new().parse_timestamp(it).ok());
        Ok(time.unwrap_or_else(Timestamp::now))
    }

    pub async fn get<K>(&self, namespace: &str, name: &str) -> Fact<Option<K>>
    where
        K: Object<Scope = NamespaceResourceScope>,
    {
        in_time(Api::namespaced(self.0.clone(), namespace).get_opt(name)).await
    }

    pub async fn get_global<K: Object>(&self, name: &str) -> Fact<K> {
        in_time(Api::all(self.0.clone()).get(name)).await
    }

    pub async fn list<K>(&self, namespace: &str, labels: &str) -> Fact<Vec<K>>
    where
        K: Object<Scope = NamespaceResourceScope>,
    {
        let which = ListParams::default().labels(labels);
        (self.list_at(&K::url_path(&(), Some(namespace)), &which)).await
    }

    pub async fn list_everywhere<K: Object>(&self, which: &ListParams) -> Fact<Vec<K>> {
        self.list_at(&K::url_path(&(), None), which).await
    }

    /// For a cluster-wide kind whose objects are large.
    pub async fn list_metadata<K: Object>(&self) -> Fact<Vec<PartialObjectMeta<K>>> {
        let api = Api::<PartialObjectMeta<K>>::all(self.0.clone());
        Ok(in_time(api.list(&ListParams::default())).await?.items)
    }

    pub async fn list_at<K: DeserializeOwned>(
        &self,
        path: &str,
        which: &ListParams,
    ) -> Fact<Vec<K>> {
        in_time(list(&self.0, path, which)).await
    }

    pub async fn path<T: DeserializeOwned>(&self, path: &str) -> Fact<T> {
        in_time(self.0.request(get(path)?)).await
    }

    pub async fn is_allowed(&self, spec: SubjectAccessReviewSpec) -> Fact<bool> {
        let review = SubjectAccessReview {
            spec,
            ..SubjectAccessReview::default()
        };
        let api = Api::all(self.0.clone());
        let answer = in_time(api.create(&PostParams::default(), &review)).await?;
        Ok(answer.status.is_some_and(|it| it.allowed))
    }
}

fn get(path: &str) -> Fact<Request<Vec<u8>>> {
    let request = Request::get(path).body(Vec::new());
    request.map_err(|error| Unknown::Failed(error.to_string()))
}

async fn in_time<T>(call: impl Future<Output = kube::Result<T>>) -> Fact<T> {
    let answer = tokio::time::timeout(DEADLINE, call).await;
    Ok(answer.map_err(|_| Unknown::TimedOut)??)
}
