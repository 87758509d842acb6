//! An MQTT topic or filter. The broker keeps what is not acknowledged.

mod session;

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use traces::VehicleInTopic;

use self::session::{Listener, Lost};
use crate::broker::{Broker, Protocol};
use crate::outage::Outage;
use crate::queue::Intake;

/// So many connections in a row that each end so soon suggest that another client takes the session.
const FIGHT: usize = 3;
const SOON: Duration = Duration::from_secs(10);
const OTHER_TOPIC: &str = "from an earlier subscription of this --client-id, to another filter";

/// Without the `$share/GROUP/` of a shared subscription.
fn filter(broker: &Broker) -> &str {
    let shared = broker.topic.strip_prefix("$share/").and_then(|rest| Some(rest.split_once('/')?.1));
    shared.or(broker.topic.strip_prefix("$queue/")).unwrap_or(&broker.topic)
}

pub fn vehicle_in_topic(broker: &Broker) -> Result<Option<VehicleInTopic>> {
    if let Some(number) = broker.login.vehicle_level {
        ensure!(broker.protocol == Protocol::Mqtt, "--vehicle-level is for MQTT");
        return Ok(Some(VehicleInTopic { level: usize::from(number) - 1, outranks_message: true }));
    }
    let levels = filter(broker).split('/').enumerate();
    match Vec::from_iter(levels.filter(|(_, name)| *name == "+"))[..] {
        [(level, _)] => Ok(Some(VehicleInTopic { level, outranks_message: false })),
        _ => Ok(None),
    }
}

struct Subscriber<'a> {
    broker: &'a Broker,
    intake: Intake,
    outage: Outage,
    /// Of the present connection.
    subscribed_at: Option<Instant>,
    brief_connections: usize,
}

impl Listener for Subscriber<'_> {
    fn subscribed(&mut self) {
        self.subscribed_at = Some(Instant::now());
        if self.brief_connections < FIGHT {
            self.outage.end();
            eprintln!("reading {} from {}", self.broker.topic, self.broker.name());
        }
    }

    fn message(&mut self, topic: &str, payload: &[u8], acknowledge: impl FnOnce() + Send + 'static) -> Result<()> {
        let place = || format!("a message on {topic:?}");
        // The library's test takes a topic that begins with $ for one that no filter has.
        if rumqttc::matches(topic.trim_start_matches('$'), filter(self.broker).trim_start_matches('$')) {
            self.intake.take(payload, topic, place)?;
        } else {
            self.intake.pass_over(OTHER_TOPIC, place);
        }
        self.intake.once_durable(move || {
            acknowledge();
            Ok(())
        })
    }
}

impl Subscriber<'_> {
    fn wait_after(&mut self, Lost { mut cause, is_refusal }: Lost) -> Result<()> {
        let name = self.broker.name();
        ensure!(!is_refusal, "cannot log in to {name}: {cause}");
        if let Some(explained) = server::tls::explain(&cause) {
            bail!("cannot log in to {name}: {explained}");
        }
        if let Some(subscribed_at) = self.subscribed_at.take() {
            self.brief_connections = if subscribed_at.elapsed() < SOON { self.brief_connections + 1 } else { 0 };
            if self.brief_connections >= FIGHT {
                let id = session::client_id(self.broker);
                cause = format!(
                    "it keeps ending the session {id:?}; if another feed has that id, give each its own --client-id"
                );
            }
        }
        self.outage.wait(&anyhow!(cause));
        Ok(())
    }
}

pub fn read(broker: &Broker, intake: Intake) -> Result<()> {
    ensure!(rumqttc::valid_filter(&broker.topic), "{:?} is not an MQTT topic or filter", broker.topic);
    let outage = Outage::of(broker.name());
    let mut subscriber = Subscriber { broker, intake, outage, subscribed_at: None, brief_connections: 0 };
    loop {
        let mut lost = session::read_version_5(broker, &mut subscriber)?;
        // A broker of version 3.1.1 may close such a connection with no word.
        if subscriber.subscribed_at.is_none() && !lost.is_refusal {
            lost = session::read_version_3(broker, &mut subscriber)?;
        }
        subscriber.wait_after(lost)?;
    }
}
