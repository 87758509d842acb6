//! One connection to one Kafka broker, with one request at a time.

use std::io::{Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{
    ApiVersionsRequest, RequestHeader, ResponseHeader, SaslAuthenticateRequest, SaslHandshakeRequest,
};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request, StrBytes};
use rsasl::prelude::{Mechname, SASLClient, SASLConfig};
use rustls::pki_types::ServerName;
use rustls::{ClientConnection, StreamOwned};

use crate::broker::Broker;

const CONNECTING: Duration = Duration::from_secs(5);
/// A broker that is silent for so long is taken to hang.
const SILENCE: Duration = Duration::from_secs(30);
const LARGEST_ANSWER: u32 = 256 << 20;

/// A failure that waiting will not cure.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Lasting(pub String);

/// Fails unless a broker's code is that of no error.
pub fn check(code: i16) -> Result<()> {
    match ResponseError::try_from_code(code) {
        None => Ok(()),
        Some(cause @ ResponseError::TopicAuthorizationFailed) => {
            Err(Lasting(format!("the broker refuses this user: {cause}")).into())
        }
        Some(cause) => Err(cause.into()),
    }
}

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub struct Connection {
    stream: Box<dyn Stream>,
    client_id: StrBytes,
    requests: i32,
}

fn connect(host: &str, port: u16) -> Result<TcpStream> {
    let mut outcome = Err(anyhow!("{host} has no address"));
    for address in (host, port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| Ok(TcpStream::connect_timeout(&address, CONNECTING)?));
    }
    let socket = outcome?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(SILENCE))?;
    socket.set_write_timeout(Some(SILENCE))?;
    Ok(socket)
}

impl Connection {
    pub fn open(broker: &Broker, host: &str, port: u16) -> Result<Self> {
        let host = host.trim_matches(['[', ']']);
        let mut socket = connect(host, port).with_context(|| format!("cannot connect to {host}:{port}"))?;
        let stream: Box<dyn Stream> = match &broker.tls {
            None => Box::new(socket),
            Some(tls) => {
                let mut session = ClientConnection::new(tls.clone(), ServerName::try_from(host.to_owned())?)?;
                session.complete_io(&mut socket).map_err(|cause| match server::tls::explain(&cause.to_string()) {
                    Some(explained) => Lasting(explained).into(),
                    None => anyhow!(cause),
                })?;
                Box::new(StreamOwned::new(session, socket))
            }
        };
        let client_id = broker.login.client_id.clone().unwrap_or("wayahead".into()).into();
        let mut connection = Self { stream, client_id, requests: 0 };
        if let Some((user, password)) = broker.credentials() {
            connection.log_in(broker.login.sasl.mechanism(), user, password)?;
        }
        Ok(connection)
    }

    fn log_in(&mut self, mechanism: &'static str, user: String, password: String) -> Result<()> {
        let refused = |cause: String| Lasting(format!("the broker refuses this user: {cause}"));
        let offer = self.call(&SaslHandshakeRequest::default().with_mechanism(mechanism.into()), 1)?;
        if offer.error_code != 0 {
            let offered: Vec<&str> = offer.mechanisms.iter().map(StrBytes::as_str).collect();
            return Err(refused(format!("it does not take {mechanism}; --sasl names one of {offered:?}")).into());
        }
        let client = SASLClient::new(SASLConfig::with_credentials(None, user, password)?);
        let mut session = client.start_suggested(&[Mechname::parse(mechanism.as_bytes())?])?;
        let mut theirs = None;
        loop {
            let mut ours = Vec::new();
            let state = session.step(theirs.as_deref(), &mut ours).map_err(|cause| refused(cause.to_string()))?;
            if state.has_sent_message() {
                let answer = self.call(&SaslAuthenticateRequest::default().with_auth_bytes(ours.into()), 0)?;
                if answer.error_code != 0 {
                    return Err(refused(answer.error_message.unwrap_or_default().to_string()).into());
                }
                theirs = Some(answer.auth_bytes);
            }
            if state.is_finished() {
                return Ok(());
            }
        }
    }

    /// The highest version of a request that the broker takes.
    pub fn highest_version<R: Request>(&mut self) -> Result<i16> {
        let named = ApiVersionsRequest::default()
            .with_client_software_name("wayahead".into())
            .with_client_software_version(env!("CARGO_PKG_VERSION").into());
        let offer = match self.call(&named, 3) {
            Ok(offer) if offer.error_code == 0 => offer,
            // An old broker refuses that version, in the layout of the first.
            _ => self.call(&ApiVersionsRequest::default(), 0)?,
        };
        let found = offer.api_keys.iter().find(|offered| offered.api_key == R::KEY);
        Ok(found.context("it does not answer as Kafka does")?.max_version)
    }

    pub fn call<R: Request>(&mut self, request: &R, version: i16) -> Result<R::Response> {
        self.requests = self.requests.wrapping_add(1);
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(self.requests)
            .with_client_id(Some(self.client_id.clone()));
        let mut body = Vec::new();
        header.encode(&mut body, R::header_version(version))?;
        request.encode(&mut body, version)?;
        let mut answer = self.exchange(&body).context("it gives no answer; does it need a password, or kafkas://?")?;
        let header = ResponseHeader::decode(&mut answer, R::Response::header_version(version))?;
        ensure!(header.correlation_id == self.requests, "it does not answer as Kafka does");
        R::Response::decode(&mut answer, version)
    }

    fn exchange(&mut self, request: &[u8]) -> Result<Bytes> {
        self.stream.write_all(&[&(request.len() as u32).to_be_bytes(), request].concat())?;
        self.stream.flush()?;
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let length = u32::from_be_bytes(length);
        ensure!(length <= LARGEST_ANSWER, "it announces {length} bytes");
        let mut answer = vec![0; length as usize];
        self.stream.read_exact(&mut answer)?;
        Ok(answer.into())
    }
}
