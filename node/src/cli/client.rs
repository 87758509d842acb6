//! Talks to one node over HTTP.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{Request, Response};
use ureq::{Agent, Body};

use crate::http::Status;
use crate::problem::Problem;

const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a request that was refused as busy or unavailable is repeated, unless --timeout says.
const USUAL_RETRYING: Duration = Duration::from_secs(8);

#[derive(Clone, clap::Args)]
pub struct Remote {
    /// Any node of the cluster [default: http://127.0.0.1:7400]
    #[arg(long, value_name = "URL", env = "WAYAHEAD_NODE")]
    pub node: Option<String>,
    /// Needed where the node has tokens
    #[arg(long, env = "WAYAHEAD_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// How long to wait for each answer [default: 60, and no limit while the cluster is learning]
    #[arg(long, value_name = "SECONDS", env = "WAYAHEAD_TIMEOUT", value_parser = seconds)]
    timeout: Option<Duration>,
}

fn seconds(text: &str) -> Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.trim_end_matches('s').parse::<f64>()?.min(1e9))?)
}

impl Remote {
    pub fn client(&self) -> Client {
        let client = Client::new(self.node.as_deref().unwrap_or("127.0.0.1:7400"));
        Client { token: self.token.clone(), timeout: self.timeout, ..client }
    }
}

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    pub url: String,
    token: Option<String>,
    timeout: Option<Duration>,
    patient: bool,
}

/// Text as one segment of a path.
pub fn escaped(text: &str) -> String {
    serde_urlencoded::to_string([("", text)]).unwrap_or_default().trim_start_matches('=').replace('+', "%20")
}

impl Client {
    pub fn new(node: &str) -> Self {
        // Fails only if it is installed already.
        #[allow(deprecated, reason = "the successor of ring is a much larger C build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let url = if node.contains("://") { node.trim_end_matches('/').to_owned() } else { format!("http://{node}") };
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_connect(Some(Duration::from_secs(10)));
        Self { agent: config.build().into(), url, token: None, timeout: None, patient: false }
    }

    /// For requests that take as long as the cluster has work.
    pub fn patient(&self) -> Self {
        Self { patient: true, ..self.clone() }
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
            let request = request
                .body(body)
                .with_context(|| format!("{:?} is not a node's URL, or the token is not plain text", self.url))?;
            let timeout = self.timeout.or((!self.patient).then_some(USUAL_TIMEOUT));
            let sent = self.agent.run(self.agent.configure_request(request).timeout_global(timeout).build());
            let mut response = sent.map_err(|cause| {
                anyhow!("no answer from {}: {cause}; is a node running there? --node names another", self.url)
            })?;
            let status = response.status();
            if status.is_success() {
                return Ok(response);
            }
            let unexplained = |_| Problem::new(status.as_u16(), "", format!("{} answered {status}", self.url));
            let problem: Problem = response.body_mut().read_json().unwrap_or_else(unexplained);
            if !problem.is_passing() || start.elapsed() > self.timeout.unwrap_or(USUAL_RETRYING) {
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
        let mut answer = std::io::BufReader::with_capacity(
            1 << 18,
            self.send("GET", path, "text/plain", &[])?.into_body().into_reader(),
        );
        std::io::copy(&mut answer, &mut std::io::stdout().lock()).map(drop).context("the output is incomplete")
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
