//! Where a broker is, and how to log in.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;

use server::tls::{self, Identity};

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Kafka,
    Mqtt,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Sasl {
    Plain,
    #[value(name = "scram-sha-256")]
    ScramSha256,
    #[value(name = "scram-sha-512")]
    ScramSha512,
}

impl Sasl {
    pub fn mechanism(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::ScramSha256 => "SCRAM-SHA-256",
            Self::ScramSha512 => "SCRAM-SHA-512",
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Broker")]
pub struct Login {
    /// The user at the broker; or write USER:PASSWORD@ before its host
    #[arg(long, value_name = "NAME")]
    pub username: Option<String>,
    #[arg(long, env = "WAYAHEAD_BROKER_PASSWORD", hide_env_values = true)]
    pub password: Option<String>,
    /// How Kafka is given the password
    #[arg(long, default_value = "plain")]
    pub sasl: Sasl,
    /// The authority that signed the broker's certificate, as PEM [default: the public ones]
    #[arg(long, value_name = "FILE")]
    broker_ca_cert: Option<PathBuf>,
    /// This feed's own certificate, where the broker asks for one
    #[arg(long, value_name = "FILE", requires = "broker_key")]
    broker_cert: Option<PathBuf>,
    /// The private key of that certificate
    #[arg(long, value_name = "FILE", requires = "broker_cert")]
    broker_key: Option<PathBuf>,
    /// Names the session in which an MQTT broker keeps unread messages [default: from the topic]
    #[arg(long, value_name = "ID")]
    pub client_id: Option<String>,
    /// The level of an MQTT topic that is the vehicle: 2 for fleet/cab7/gps [default: that of the filter's one +, where a message names none]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub vehicle_level: Option<u16>,
    /// Keeps how far a Kafka topic has been stored [default: a file in ./wayahead-offsets]
    #[arg(long, value_name = "FILE")]
    pub offsets: Option<PathBuf>,
}

pub struct Broker {
    pub protocol: Protocol,
    /// Each with its port. There is at least one.
    pub hosts: Vec<(String, u16)>,
    pub topic: String,
    pub tls: Option<Arc<ClientConfig>>,
    pub login: Login,
}

impl Broker {
    /// This is no URL to a parser, since `#` is part of an MQTT topic, and Kafka has a list of hosts.
    pub fn new(source: &str, mut login: Login) -> Result<Self> {
        const FORMS: &str =
            "the source must be kafka://HOST:PORT/TOPIC, mqtt://HOST:PORT/TOPIC, or - for standard input";
        let (scheme, rest) = source.split_once("://").context(FORMS)?;
        let (protocol, uses_tls, usual_port) = match scheme {
            "kafka" => (Protocol::Kafka, false, 9092),
            "kafkas" => (Protocol::Kafka, true, 9093),
            "mqtt" => (Protocol::Mqtt, false, 1883),
            "mqtts" => (Protocol::Mqtt, true, 8883),
            _ => bail!(FORMS),
        };
        let (mut hosts, topic) = rest.split_once('/').filter(|(_, topic)| !topic.is_empty()).context(FORMS)?;
        if let Some((user, after)) = hosts.rsplit_once('@') {
            let (name, password) = user.split_once(':').map_or((user, None), |(name, password)| (name, Some(password)));
            login.username = Some(decoded(name));
            login.password = password.map(decoded).or(login.password);
            hosts = after;
        }
        let hosts: Vec<_> = hosts.split(',').map(|host| with_port(host, usual_port)).collect::<Result<_>>()?;
        ensure!(protocol == Protocol::Kafka || hosts.len() == 1, "MQTT takes one host");
        let mut tls = None;
        if uses_tls || login.broker_ca_cert.is_some() || login.broker_cert.is_some() {
            let files = login.broker_cert.as_deref().zip(login.broker_key.as_deref());
            let identity = files.map(|(certificate, key)| Identity { certificate, key });
            tls = Some(Arc::new(tls::client(login.broker_ca_cert.as_deref(), identity)?));
        }
        Ok(Self { protocol, hosts, topic: decoded(topic), tls, login })
    }

    /// The user and the password.
    pub fn credentials(&self) -> Option<(String, String)> {
        Some((self.login.username.clone()?, self.login.password.clone().unwrap_or_default()))
    }

    pub fn addresses(&self) -> Vec<String> {
        self.hosts.iter().map(|(host, port)| format!("{host}:{port}")).collect()
    }

    /// For messages.
    pub fn name(&self) -> String {
        format!("the broker at {}", self.addresses().join(","))
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

fn with_port(address: &str, usual_port: u16) -> Result<(String, u16)> {
    ensure!(!address.is_empty(), "the source names no host");
    match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => {
            Ok((host.into(), port.parse().ok().context("the source's port is not a number up to 65535")?))
        }
        _ => Ok((address.into(), usual_port)),
    }
}
