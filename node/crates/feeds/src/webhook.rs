//! Posts events to a URL until it takes them.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::Agent;
use ureq::http::{HeaderName, HeaderValue, Uri};

use crate::outage::Outage;

/// So many posts are under way at once, each for other vehicles.
const LANES: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(20);

pub struct Webhook {
    agent: Agent,
    url: Uri,
    headers: Vec<(HeaderName, HeaderValue)>,
}

fn header(text: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':')?;
    Some((name.trim().parse().ok()?, value.trim().parse().ok()?))
}

impl Webhook {
    pub fn new(url: &str, headers: &[String]) -> Result<Self> {
        let is_web = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https"));
        let url = url
            .parse()
            .ok()
            .filter(is_web)
            .context("the webhook must be a URL that begins with http:// or https://")?;
        let headers: Option<Vec<_>> = headers.iter().map(|text| header(text)).collect();
        // A redirect would turn the post into a GET, whose success would lose the event.
        let config = Agent::config_builder().http_status_as_error(false).max_redirects(0).timeout_global(Some(TIMEOUT));
        Ok(Self {
            agent: config.max_idle_connections_per_host(LANES).build().into(),
            url,
            headers: headers.context("--header takes a name, a colon and a value")?,
        })
    }

    /// For messages. The rest of the URL may be a secret.
    pub fn name(&self) -> String {
        format!("the webhook at {}", self.url.host().unwrap_or_default())
    }

    fn post(&self, event: &Value) -> Result<()> {
        let mut request =
            self.agent.post(&self.url).header("Idempotency-Key", event["id"].as_str().unwrap_or_default());
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let mut response = request.content_type("application/json").send(event.to_string())?;
        // Reading it lets the connection be used again.
        _ = response.body_mut().read_to_vec();
        ensure!(response.status().is_success(), "it answered {}", response.status());
        Ok(())
    }

    fn deliver_in_order(&self, events: Vec<&Value>) {
        let mut outage = Outage::of(self.name());
        for event in events {
            while let Err(cause) = self.post(event) {
                outage.wait(&cause);
            }
            outage.end();
        }
    }

    /// Returns once it has taken them all, and those of each vehicle in order.
    pub fn deliver(&self, events: &[Value]) {
        let mut lanes = vec![Vec::new(); LANES];
        for event in events {
            let vehicle = event["vehicle"].as_str().unwrap_or_default();
            lanes[protocol::key_hash(vehicle.as_bytes()) as usize % LANES].push(event);
        }
        std::thread::scope(|scope| {
            for lane in lanes.into_iter().filter(|lane| !lane.is_empty()) {
                scope.spawn(|| self.deliver_in_order(lane));
            }
        });
    }
}
