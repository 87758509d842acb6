//! Talks to one node over HTTP.

use std::io::{BufReader, IsTerminal, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use indicatif::ProgressBar;
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{Request, Response};
use ureq::tls::{Certificate, TlsConfig};
use ureq::{Agent, Body};

use crate::progress::{self, Unit};
use server::http::Status;
use server::problem::Problem;

const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a request that was refused as busy or unavailable is repeated, unless --timeout says.
const USUAL_RETRYING: Duration = Duration::from_secs(8);

pub const USUAL_NODE: &str = "http://127.0.0.1:7400";

#[derive(Default, Clone, clap::Args)]
pub struct Remote {
    /// Any node of the cluster [default: http://127.0.0.1:7400]
    #[arg(long, value_name = "URL", env = "WAYAHEAD_NODE")]
    pub node: Option<String>,
    #[command(flatten)]
    access: Access,
}

/// How any node is called.
#[derive(Clone, Default, clap::Args)]
pub struct Access {
    /// Needed where the node has tokens
    #[arg(long, env = "WAYAHEAD_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// How long to wait for each answer [default: 60, and no limit while the cluster is learning]
    #[arg(long, value_name = "SECONDS", env = "WAYAHEAD_TIMEOUT", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The authority that signed the nodes' certificates, as PEM [default: the public ones]
    #[arg(long, value_name = "FILE", env = "WAYAHEAD_CA_CERT")]
    ca_cert: Option<PathBuf>,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.trim_end_matches('s').parse::<f64>()?.min(1e9))?)
}

impl Remote {
    pub fn client(&self) -> Result<Client> {
        self.access.client(self.node.as_deref().unwrap_or(USUAL_NODE))
    }
}

impl Access {
    pub fn client(&self, node: &str) -> Result<Client> {
        let mut tls = TlsConfig::builder();
        if let Some(path) = &self.ca_cert {
            let certificates = server::tls::certificates(path)?;
            tls = tls.root_certs(certificates.iter().map(|one| Certificate::from_der(one).to_owned()).into());
        }
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .tls_config(tls.build())
            .timeout_connect(Some(Duration::from_secs(10)));
        let url = if node.contains("://") { node.trim_end_matches('/').to_owned() } else { format!("http://{node}") };
        let Self { token, timeout, .. } = self.clone();
        Ok(Client { agent: config.build().into(), url, token, timeout, patient: false, retries: true })
    }
}

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    pub url: String,
    token: Option<String>,
    timeout: Option<Duration>,
    patient: bool,
    retries: bool,
}

/// Text as one segment of a path.
pub fn escaped(text: &str) -> String {
    serde_urlencoded::to_string([("", text)]).unwrap_or_default().trim_start_matches('=').replace('+', "%20")
}

impl Client {
    /// For requests that take as long as the cluster has work.
    pub fn patient(&self) -> Self {
        Self { patient: true, ..self.clone() }
    }

    /// For a caller that has other nodes to turn to.
    pub fn trying_once(&self, usual_timeout: Duration) -> Self {
        Self { retries: false, timeout: self.timeout.or(Some(usual_timeout)), ..self.clone() }
    }

    fn no_answer(&self, cause: ureq::Error) -> anyhow::Error {
        if let Some(explained) = server::tls::explain(&cause.to_string()).filter(|text| text.contains("X.509")) {
            return anyhow!("no answer from {}: {explained}", self.url);
        }
        let cure = if cause.to_string().contains("certificate") {
            "--ca-cert names the authority that signed its certificate, which must be for this host"
        } else if matches!(cause, ureq::Error::Protocol(_)) {
            "if it serves HTTPS, begin its URL with https://"
        } else {
            "is a node running there? --node names another"
        };
        anyhow!("no answer from {}: {cause}; {cure}", self.url)
    }

    /// Every request is safe to repeat.
    pub fn send(&self, method: &str, path: &str, kind: &str, body: &[u8]) -> Result<Response<Body>> {
        let start = Instant::now();
        loop {
            let mut request =
                Request::builder().method(method).uri(format!("{}{path}", self.url)).header("Content-Type", kind);
            if let Some(token) = &self.token {
                request = request.header("Authorization", format!("Bearer {token}"));
            }
            let request = request.body(body).map_err(|_| {
                Problem::malformed(format!("{:?} is not a node's URL, or the token is not plain text", self.url))
            })?;
            let timeout = self.timeout.or((!self.patient).then_some(USUAL_TIMEOUT));
            let sent = self.agent.run(self.agent.configure_request(request).timeout_global(timeout).build());
            let mut response = sent.map_err(|cause| self.no_answer(cause))?;
            let status = response.status();
            if status.is_success() {
                return Ok(response);
            }
            let unexplained = |_| Problem::new(status.as_u16(), "", format!("{} answered {status}", self.url));
            let problem: Problem = response.body_mut().read_json().unwrap_or_else(unexplained);
            if !self.retries || !problem.is_passing() || start.elapsed() > self.timeout.unwrap_or(USUAL_RETRYING) {
                return Err(problem.into());
            }
            std::thread::sleep(Duration::from_millis(250));
        }
    }

    pub fn upload<T: DeserializeOwned>(&self, method: &str, path: &str, kind: &str, body: &[u8]) -> Result<T> {
        let answer = self.send(method, path, kind, body)?.into_body().into_with_config().read_to_vec();
        let answer = answer.with_context(|| format!("the answer of {} broke off", self.url))?;
        serde_json::from_slice(if answer.is_empty() { b"null" } else { &answer })
            .with_context(|| format!("{} is not a wayahead node", self.url))
    }

    pub fn call<T: DeserializeOwned>(&self, method: &str, path: &str, body: &impl Serialize) -> Result<T> {
        self.upload(method, path, "application/json", &serde_json::to_vec(body)?)
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.upload("GET", path, "text/plain", &[])
    }

    pub fn status(&self) -> Result<Status> {
        self.get("/v1/status")
    }

    /// Copies an answer to stdout as it arrives.
    pub fn print(&self, path: &str) -> Result<()> {
        self.download(path, std::io::stdout().lock())
    }

    pub fn download(&self, path: &str, out: impl Write) -> Result<()> {
        // A bar would be drawn among the output.
        self.copy(path, out, !std::io::stdout().is_terminal())
    }

    /// To anything but the terminal.
    pub fn save(&self, path: &str, out: impl Write) -> Result<()> {
        self.copy(path, out, true)
    }

    fn copy(&self, path: &str, mut out: impl Write, is_drawn: bool) -> Result<()> {
        let answer = self.send("GET", path, "text/plain", &[])?.into_body().into_reader();
        let bar = if is_drawn { progress::bar("writing", Unit::Bytes, None) } else { ProgressBar::hidden() };
        let mut answer = BufReader::with_capacity(1 << 18, bar.wrap_read(answer));
        std::io::copy(&mut answer, &mut out).and_then(|_| out.flush()).context("the output is incomplete")
    }

    /// Polls the status until it is `done`.
    pub fn wait_for(&self, what: &str, done: impl Fn(&Status) -> bool) -> Result<Status> {
        let (start, timeout) = (Instant::now(), self.timeout.or((!self.patient).then_some(USUAL_TIMEOUT)));
        loop {
            match self.status()? {
                status if done(&status) => return Ok(status),
                _ if timeout.is_some_and(|timeout| start.elapsed() > timeout) => {
                    return Err(anyhow!("timed out waiting for {what}"));
                }
                _ => std::thread::sleep(Duration::from_millis(100)),
            }
        }
    }
}
