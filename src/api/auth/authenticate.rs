//! Authenticates a request.

use std::{sync::Arc, time::Duration};

use http::{HeaderMap, header};
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use tokio::sync::watch;

use super::{
    ClientCertConfig, TlsPeer,
    review::{AuthReview, CacheTtls, CachingReviewer},
    user::UserInfo,
};
use crate::api::reply::ApiError;

const MAX_TOKEN_BYTES: usize = 64 * 1024;

pub struct Authenticator {
    trust: watch::Receiver<Option<Arc<ClientCertConfig>>>,
    tokens: CachingReviewer<TokenReview>,
}

impl Authenticator {
    pub fn new(
        trust: watch::Receiver<Option<Arc<ClientCertConfig>>>,
        client: kube::Client,
        token_ttl: Duration,
    ) -> Self {
        let lifetimes = CacheTtls {
            positive: token_ttl,
            negative: token_ttl,
        };
        Self {
            trust,
            tokens: CachingReviewer::new(client, lifetimes),
        }
    }

    /// The first valid credential wins: front-proxy headers, a client certificate, then a token.
    pub(in crate::api) async fn authenticate(
        &self,
        peer: &TlsPeer,
        headers: &HeaderMap,
    ) -> Result<UserInfo, ApiError> {
        // Ignoring these would answer as someone other than the caller meant.
        if headers
            .keys()
            .any(|name| name.as_str().starts_with("impersonate-"))
        {
            return Err(ApiError::forbidden(
                "impersonation works only through the API server",
            ));
        }
        if peer.has_certificate() {
            let trust = self.trust.borrow().clone();
            let trust = trust.ok_or_else(|| {
                ApiError::unavailable("Plimsoll has not read the cluster's CAs yet")
            })?;
            let proof = peer.verified_identity(&trust);
            let proxy = trust.proxy.as_ref().filter(|_| proof.is_front_proxy);
            let named = proxy.and_then(|proxy| UserInfo::from_headers(headers, &proxy.headers));
            if let Some(user) = named.or_else(|| proof.user.clone()) {
                return Ok(peer.mark_authenticated(user));
            }
        }
        match bearer_token(headers) {
            Some(token) if token.len() <= MAX_TOKEN_BYTES => {
                let spec = TokenReviewSpec {
                    token: Some(token.to_owned()),
                    audiences: None,
                };
                let user = self
                    .tokens
                    .review(TokenReview {
                        spec,
                        ..TokenReview::default()
                    })
                    .await?;
                user.map(|user| peer.mark_authenticated(user))
                    .ok_or_else(ApiError::unauthorized)
            }
            None if !peer.has_certificate() => Ok(UserInfo::anonymous()),
            _ => Err(ApiError::unauthorized()),
        }
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .trim()
        .split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

impl AuthReview for TokenReview {
    type Answer = Option<UserInfo>;

    fn answer(self) -> Option<UserInfo> {
        let user = self
            .status
            .filter(|status| status.authenticated == Some(true))?
            .user?;
        Some(UserInfo {
            name: user.username?,
            uid: user.uid,
            groups: user.groups.unwrap_or_default(),
            extra: user.extra.unwrap_or_default(),
        })
    }

    fn is_positive(user: &Option<UserInfo>) -> bool {
        user.is_some()
    }
}
