//! An MQTT 5 topic, at QoS 1. The broker keeps what is not acknowledged, in a session that never expires.

use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use rumqttc::v5::mqttbytes::v5::{ConnectReturnCode, Packet, Publish, SubscribeReasonCode};
use rumqttc::v5::mqttbytes::{QoS, valid_filter};
use rumqttc::v5::{Client, ConnectionError, Event, MqttOptions};
use rumqttc::{NetworkOptions, TlsConfiguration, Transport};

use crate::broker::Broker;
use crate::outage::Outage;
use crate::queue::Intake;

/// The broker sends so many messages ahead of their acknowledgements.
const IN_FLIGHT: u16 = 20_000;
/// The protocol's own limit. Under a lower one, the broker would drop a large message and tell nobody.
const LARGEST_PACKET: u32 = 268_435_455;
const KEEP_ALIVE: Duration = Duration::from_secs(20);

fn options(broker: &Broker) -> MqttOptions {
    let by_topic = || format!("wayahead{:.12}", protocol::content_id(broker.topic.as_bytes()));
    let (host, port) = &broker.hosts[0];
    let mut options = MqttOptions::new(broker.login.client_id.clone().unwrap_or_else(by_topic), host, *port);
    let mut network = NetworkOptions::new();
    network.set_tcp_nodelay(true);
    options.set_network_options(network);
    options.set_keep_alive(KEEP_ALIVE);
    options.set_clean_start(false);
    options.set_session_expiry_interval(Some(u32::MAX));
    options.set_manual_acks(true);
    options.set_receive_maximum(Some(IN_FLIGHT));
    options.set_max_packet_size(Some(LARGEST_PACKET));
    if let Some((user, password)) = broker.credentials() {
        options.set_credentials(user, password);
    }
    if let Some(tls) = &broker.tls {
        options.set_transport(Transport::tls_with_config(TlsConfiguration::Rustls(tls.clone())));
    }
    options
}

pub fn read(broker: &Broker, mut intake: Intake) -> Result<()> {
    ensure!(valid_filter(&broker.topic), "{:?} is not an MQTT topic or filter", broker.topic);
    let mut outage = Outage::of(broker.name());
    loop {
        let lost = read_one_connection(broker, &mut intake, &mut outage)?;
        if is_lasting(&lost) {
            bail!("cannot log in to {}: {lost}", broker.name());
        }
        outage.wait(&anyhow!("{lost}"));
    }
}

/// Gives the cause for which it ended. Each connection has a client of its own, so that a late acknowledgement cannot
/// be taken for that of a newer message with the same number.
fn read_one_connection(broker: &Broker, intake: &mut Intake, outage: &mut Outage) -> Result<ConnectionError> {
    let (client, mut connection) = Client::new(options(broker), 2 * usize::from(IN_FLIGHT));
    client.subscribe(&broker.topic, QoS::AtLeastOnce)?;
    for event in connection.iter() {
        match event {
            Err(lost) => return Ok(lost),
            Ok(Event::Incoming(Packet::SubAck(answer))) => {
                let codes = answer.return_codes;
                ensure!(
                    matches!(codes[..], [SubscribeReasonCode::Success(_)]),
                    "the broker refuses the topic: {codes:?}"
                );
                outage.end();
                eprintln!("reading {} from {}", broker.topic, broker.name());
            }
            Ok(Event::Incoming(Packet::Publish(message))) => take(message, &client, intake)?,
            Ok(_) => {}
        }
    }
    Ok(ConnectionError::RequestsDone)
}

fn take(message: Publish, client: &Client, intake: &mut Intake) -> Result<()> {
    let topic = String::from_utf8_lossy(&message.topic);
    intake.take(&message.payload, &topic, || format!("a message on {topic:?}"))?;
    let bare = Publish { qos: message.qos, pkid: message.pkid, ..Publish::default() };
    let client = client.clone();
    intake.once_durable(move || {
        // This fails only once the connection is gone, and the broker then sends the message again.
        _ = client.try_ack(&bare);
        Ok(())
    })
}

/// Whether the broker answered, and waiting will not change its answer.
fn is_lasting(cause: &ConnectionError) -> bool {
    use ConnectReturnCode::{BadUserNamePassword, Banned, ClientIdentifierNotValid, NotAuthorized};
    match cause {
        ConnectionError::ConnectionRefused(code) => {
            matches!(code, BadUserNamePassword | NotAuthorized | Banned | ClientIdentifierNotValid)
        }
        ConnectionError::Tls(_) => cause.to_string().contains("invalid peer certificate"),
        _ => false,
    }
}
