//! The `rabbitmq` trigger, over AMQP or the management API.

use percent_encoding::percent_decode_str;
use url::Url;

use super::{
    connection::{Credential, ServerAddress, TlsSettings, parse_url, user_info},
    http::HttpEndpoint,
    metric::TriggerMetric,
    params::{
        ANYWHERE, AUTH, AUTH_OR_ENV, METADATA, METADATA_OR_AUTH, ParameterError, Result,
        TriggerParams,
    },
    reading::{TriggerActivity, TriggerReading},
};

const COLUMNS: &str = "messages,messages_ready,message_stats.publish_details.rate,message_stats.deliver_get_details.rate";

pub enum RabbitMqQuery {
    Amqp(AmqpQuery),
    Management(ManagementQuery),
}

pub struct AmqpQuery {
    pub address: ServerAddress,
    pub tls: Option<TlsSettings>,
    pub login: AmqpLogin,
    pub queue: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AmqpLogin {
    pub username: String,
    pub password: Credential,
    pub vhost: String,
}

pub struct ManagementQuery {
    /// Of one queue, or with `useRegex` of a page of them.
    pub endpoint: HttpEndpoint,
    /// `None` without `useRegex`.
    pub operation: Option<QueueOperation>,
    pub exclude_unacknowledged: bool,
    mode: Mode,
    activation: f64,
}

/// How the queues that match are combined.
#[derive(Clone, Copy)]
pub enum QueueOperation {
    Sum,
    Average,
    Max,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    QueueLength,
    MessageRate,
    DeliverGetRate,
    PublishedToDeliveredRatio,
    ExpectedQueueConsumptionTime,
}

/// Rates are per second.
#[derive(Clone, Copy)]
pub struct QueueStatistics {
    pub messages: f64,
    pub publish_rate: f64,
    pub deliver_rate: f64,
}

fn mode(params: &TriggerParams) -> Result<Option<Mode>> {
    let modes = [
        ("QueueLength", Mode::QueueLength),
        ("MessageRate", Mode::MessageRate),
        ("DeliverGetRate", Mode::DeliverGetRate),
        ("PublishedToDeliveredRatio", Mode::PublishedToDeliveredRatio),
        (
            "ExpectedQueueConsumptionTime",
            Mode::ExpectedQueueConsumptionTime,
        ),
    ];
    params.choice("mode", METADATA, &modes)
}

pub(super) fn metric(params: &TriggerParams) -> Result<TriggerMetric> {
    let target = match (
        mode(params)?,
        params.number("value")?,
        params.number("queueLength")?,
    ) {
        (None, None, _) => ("queueLength", Some(20.0)),
        (.., Some(_)) => {
            return Err(ParameterError::Conflict(
                "give either queueLength, or mode and value",
            ));
        }
        (None, ..) => return Err(ParameterError::missing("mode", METADATA)),
        (Some(_), ..) => ("value", None),
    };
    let queue: String =
        form_urlencoded::byte_serialize(params.required("queueName", METADATA)?.as_bytes())
            .collect();
    TriggerMetric::parse(
        params,
        Some(format!("rabbitmq-{queue}")),
        target,
        "activationValue",
    )
}

pub(super) fn query(params: &TriggerParams) -> Result<RabbitMqQuery> {
    params.refuse(&["workloadIdentityResource", "oauthTokenURI"])?;
    let schemes: [(_, &[&str]); 3] = [
        ("auto", &["amqp", "amqps", "http", "https"]),
        ("amqp", &["amqp", "amqps"]),
        ("http", &["http", "https"]),
    ];
    let allowed = params
        .choice("protocol", METADATA_OR_AUTH, &schemes)?
        .unwrap_or(schemes[0].1);
    let url = parse_url(params, "host", ANYWHERE, allowed)?;
    let user = match params.text("username", AUTH_OR_ENV) {
        Some(name) => Some((
            name.to_owned(),
            params.required("password", AUTH_OR_ENV)?.into(),
        )),
        None => user_info(&url),
    };
    if url.scheme().starts_with("http") {
        management_query(params, url, user).map(RabbitMqQuery::Management)
    } else {
        amqp_query(params, &url, user).map(RabbitMqQuery::Amqp)
    }
}

/// `in_url` is still escaped.
fn vhost(params: &TriggerParams, in_url: &str) -> String {
    match params.text("vhostName", METADATA_OR_AUTH) {
        Some(name) => name.to_owned(),
        None if in_url.is_empty() => "/".into(),
        None => percent_decode_str(in_url).decode_utf8_lossy().into_owned(),
    }
}

fn amqp_query(
    params: &TriggerParams,
    url: &Url,
    user: Option<(String, Credential)>,
) -> Result<AmqpQuery> {
    if params.is_set("useRegex")?
        || params.is_set("excludeUnacknowledged")?
        || mode(params)?.is_some_and(|it| it != Mode::QueueLength)
    {
        return Err(ParameterError::Conflict(
            "useRegex, excludeUnacknowledged and modes other than QueueLength need the protocol http",
        ));
    }
    let is_secure = url.scheme() == "amqps";
    if !is_secure && params.flag("tls", AUTH)? == Some(true) {
        return Err(ParameterError::invalid(
            "host",
            "an amqps:// URL, since tls is enabled",
        ));
    }
    let (username, password) = user.unwrap_or_else(|| ("guest".into(), "guest".into()));
    let vhost = vhost(params, url.path().strip_prefix('/').unwrap_or_default());
    let queue = params.required("queueName", METADATA)?.to_owned();
    if queue.len().max(vhost.len()) > u8::MAX.into() {
        return Err(ParameterError::Conflict(
            "the names of the queue and the vhost may have at most 255 bytes",
        ));
    }
    Ok(AmqpQuery {
        address: ServerAddress::from_url(url, if is_secure { 5671 } else { 5672 })
            .ok_or(ParameterError::invalid("host", "a URL"))?,
        tls: is_secure.then(|| TlsSettings::parse(params)).transpose()?,
        login: AmqpLogin {
            username,
            password,
            vhost,
        },
        queue,
    })
}

fn management_query(
    params: &TriggerParams,
    mut url: Url,
    user: Option<(String, Credential)>,
) -> Result<ManagementQuery> {
    // The last segment of the path is the vhost, and what is before it leads to the API.
    let path = url.path().to_owned();
    let (base, in_url) = path.rsplit_once('/').unwrap_or_default();
    url.set_path(base.trim_end_matches('/'));
    let mut endpoint = HttpEndpoint::parse(params, url)?;
    if let Some((username, password)) = user {
        endpoint.set_basic_auth(&username, &password)?;
    }
    endpoint.push_path(&["api", "queues", &vhost(params, in_url)]);
    let (queue, uses_regex) = (
        params.required("queueName", METADATA)?,
        params.is_set("useRegex")?,
    );
    if uses_regex {
        let page_size = params
            .parsed::<u32>("pageSize", "a whole number")?
            .unwrap_or(100)
            .to_string();
        let page = [
            ("page", "1"),
            ("use_regex", "true"),
            ("name", queue),
            ("page_size", &page_size),
        ];
        endpoint.url.query_pairs_mut().extend_pairs(page);
    } else {
        endpoint.push_path(&[queue]);
    }
    endpoint
        .url
        .query_pairs_mut()
        .append_pair("columns", COLUMNS);
    let operations = [
        ("sum", QueueOperation::Sum),
        ("avg", QueueOperation::Average),
        ("max", QueueOperation::Max),
    ];
    let operation = params
        .choice("operation", METADATA, &operations)?
        .unwrap_or(QueueOperation::Sum);
    Ok(ManagementQuery {
        endpoint,
        operation: uses_regex.then_some(operation),
        exclude_unacknowledged: params.is_set("excludeUnacknowledged")?,
        mode: mode(params)?.unwrap_or(Mode::QueueLength),
        activation: params.number("activationValue")?.unwrap_or(0.0),
    })
}

impl ManagementQuery {
    /// No queue at all counts as 0.
    pub fn reading(&self, queues: &[QueueStatistics]) -> TriggerReading {
        let combine = |field: fn(&QueueStatistics) -> f64| {
            let values = queues.iter().map(field);
            #[expect(clippy::cast_precision_loss, reason = "a page of queues")]
            match self.operation.unwrap_or(QueueOperation::Sum) {
                QueueOperation::Sum => values.sum(),
                QueueOperation::Average => values.sum::<f64>() / queues.len().max(1) as f64,
                QueueOperation::Max => values.fold(0.0, f64::max),
            }
        };
        let (messages, published, delivered) = (
            combine(|it| it.messages),
            combine(|it| it.publish_rate),
            combine(|it| it.deliver_rate),
        );
        // Without a consumer there is no quotient, and one has to be started.
        let without_consumer = |has_work: bool| TriggerReading {
            activity: TriggerActivity::Known(has_work),
            ..TriggerReading::new(if has_work { self.activation } else { 0.0 })
        };
        match self.mode {
            Mode::QueueLength => TriggerReading::new(messages),
            Mode::MessageRate => TriggerReading {
                activity: TriggerActivity::Compare(published.max(messages)),
                ..TriggerReading::new(published)
            },
            Mode::DeliverGetRate => TriggerReading::new(delivered),
            Mode::PublishedToDeliveredRatio if delivered > 0.0 => {
                TriggerReading::new(published / delivered)
            }
            Mode::PublishedToDeliveredRatio => without_consumer(published > 0.0),
            Mode::ExpectedQueueConsumptionTime if delivered > 0.0 && messages > 0.0 => {
                TriggerReading::new((published - delivered + messages) / delivered)
            }
            Mode::ExpectedQueueConsumptionTime => without_consumer(messages > 0.0),
        }
    }
}
