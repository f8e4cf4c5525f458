//! Asks the API server whose token this is.

use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec};
use kube::{Api, Client, api::PostParams};

use super::error::{RequestError, with_request_timeout};
use crate::model::Uid;

const POD_UID: &str = "authentication.kubernetes.io/pod-uid";

pub struct TokenOwner {
    pub username: String,
    /// The pod that the token is bound to.
    pub pod: Option<Uid>,
}

/// `None` unless the token is valid, and was issued for `audience`.
pub async fn review_token(
    client: Client,
    token: String,
    audience: &str,
) -> Result<Option<TokenOwner>, RequestError> {
    let review = TokenReview {
        spec: TokenReviewSpec {
            token: Some(token),
            audiences: Some(vec![audience.to_owned()]),
        },
        ..TokenReview::default()
    };
    let answer =
        with_request_timeout(Api::all(client).create(&PostParams::default(), &review)).await?;
    // An authenticator that knows nothing of audiences accepts any token, and names none.
    let status = answer.status.filter(|it| {
        it.authenticated == Some(true) && it.audiences.iter().flatten().any(|it| it == audience)
    });
    Ok(status.and_then(|it| it.user).map(|user| TokenOwner {
        pod: user
            .extra
            .and_then(|it| Some(it.get(POD_UID)?.first()?.as_str().into())),
        username: user.username.unwrap_or_default(),
    }))
}
