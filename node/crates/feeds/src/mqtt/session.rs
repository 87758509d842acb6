//! One connection to an MQTT broker, in either version of the protocol, at QoS 1 and in a session that never expires.
//!
//! Each connection has a client of its own, so that a late acknowledgement cannot be taken for that of a newer message
//! with the same number.

use std::time::Duration;

use anyhow::{Result, bail};
use rumqttc::{NetworkOptions, TlsConfiguration, Transport};

use crate::broker::Broker;

/// The broker sends so many messages ahead of their acknowledgements.
const IN_FLIGHT: u16 = 20_000;
/// The protocol's own limit. Under a lower one, the broker would drop a large message and tell nobody.
const LARGEST_PACKET: u32 = 268_435_455;
const KEEP_ALIVE: Duration = Duration::from_secs(20);

pub trait Listener {
    fn subscribed(&mut self);
    /// `acknowledge` does nothing once the connection is gone, and the broker then sends the message again.
    fn message(&mut self, topic: &str, payload: &[u8], acknowledge: impl FnOnce() + Send + 'static) -> Result<()>;
}

/// Why a connection ended.
pub struct Lost {
    pub cause: String,
    /// Whether the broker answered, and waiting will not change its answer.
    pub is_refusal: bool,
}

pub fn client_id(broker: &Broker) -> String {
    let by_topic = || format!("wayahead{:.12}", protocol::content_id(broker.topic.as_bytes()));
    broker.login.client_id.clone().unwrap_or_else(by_topic)
}

fn transport(broker: &Broker) -> Transport {
    broker.tls.clone().map_or(Transport::Tcp, |tls| Transport::tls_with_config(TlsConfiguration::Rustls(tls)))
}

fn network() -> NetworkOptions {
    let mut network = NetworkOptions::new();
    network.set_tcp_nodelay(true);
    network
}

pub fn read_version_5(broker: &Broker, listener: &mut impl Listener) -> Result<Lost> {
    use rumqttc::v5::mqttbytes::QoS;
    use rumqttc::v5::mqttbytes::v5::ConnectReturnCode::{
        BadUserNamePassword, Banned, ClientIdentifierNotValid, NotAuthorized,
    };
    use rumqttc::v5::mqttbytes::v5::{Packet, Publish, SubscribeReasonCode};
    use rumqttc::v5::{Client, ConnectionError, Event, MqttOptions};

    let (host, port) = &broker.hosts[0];
    let mut options = MqttOptions::new(client_id(broker), host, *port);
    options.set_network_options(network()).set_transport(transport(broker)).set_keep_alive(KEEP_ALIVE);
    options.set_clean_start(false).set_session_expiry_interval(Some(u32::MAX)).set_manual_acks(true);
    options.set_receive_maximum(Some(IN_FLIGHT)).set_max_packet_size(Some(LARGEST_PACKET));
    if let Some((user, password)) = broker.credentials() {
        options.set_credentials(user, password);
    }
    let (client, mut connection) = Client::new(options, 2 * usize::from(IN_FLIGHT));
    client.subscribe(&broker.topic, QoS::AtLeastOnce)?;
    for event in connection.iter() {
        match event {
            Ok(Event::Incoming(Packet::SubAck(answer))) => match answer.return_codes[..] {
                [SubscribeReasonCode::Success(_)] => listener.subscribed(),
                ref codes => bail!("the broker refuses the topic: {codes:?}"),
            },
            Ok(Event::Incoming(Packet::Publish(message))) => {
                let (client, bare) =
                    (client.clone(), Publish { qos: message.qos, pkid: message.pkid, ..Publish::default() });
                listener.message(&String::from_utf8_lossy(&message.topic), &message.payload, move || {
                    _ = client.try_ack(&bare)
                })?;
            }
            Ok(_) => {}
            Err(cause) => {
                let is_refusal = matches!(
                    cause,
                    ConnectionError::ConnectionRefused(
                        BadUserNamePassword | NotAuthorized | Banned | ClientIdentifierNotValid
                    )
                );
                return Ok(Lost { cause: cause.to_string(), is_refusal });
            }
        }
    }
    bail!("the connection has ended")
}

pub fn read_version_3(broker: &Broker, listener: &mut impl Listener) -> Result<Lost> {
    use rumqttc::ConnectReturnCode::{BadClientId, BadUserNamePassword, NotAuthorized};
    use rumqttc::{Client, ConnectionError, Event, MqttOptions, Packet, Publish, QoS, SubscribeReasonCode};

    let (host, port) = &broker.hosts[0];
    let mut options = MqttOptions::new(client_id(broker), host, *port);
    options.set_transport(transport(broker)).set_keep_alive(KEEP_ALIVE);
    options.set_clean_session(false).set_manual_acks(true);
    options.set_max_packet_size(LARGEST_PACKET as usize, LARGEST_PACKET as usize);
    if let Some((user, password)) = broker.credentials() {
        options.set_credentials(user, password);
    }
    // This version has no limit on what is in flight but the numbers of its messages.
    let (client, mut connection) = Client::new(options, usize::from(u16::MAX) + 2);
    connection.eventloop.set_network_options(network());
    client.subscribe(&broker.topic, QoS::AtLeastOnce)?;
    for event in connection.iter() {
        match event {
            Ok(Event::Incoming(Packet::SubAck(answer))) => match answer.return_codes[..] {
                [SubscribeReasonCode::Success(_)] => listener.subscribed(),
                _ => bail!("the broker refuses the topic"),
            },
            Ok(Event::Incoming(Packet::Publish(message))) => {
                let (client, bare) =
                    (client.clone(), Publish { pkid: message.pkid, ..Publish::new("", message.qos, []) });
                listener.message(&message.topic, &message.payload, move || _ = client.try_ack(&bare))?;
            }
            Ok(_) => {}
            Err(cause) => {
                let is_refusal = matches!(
                    cause,
                    ConnectionError::ConnectionRefused(BadUserNamePassword | NotAuthorized | BadClientId)
                );
                return Ok(Lost { cause: cause.to_string(), is_refusal });
            }
        }
    }
    bail!("the connection has ended")
}
