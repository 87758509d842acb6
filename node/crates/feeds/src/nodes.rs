//! Talks to whichever node answers.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use traces::VehicleFix;

use crate::outage::Outage;
use client::remote::{Access, Client, USUAL_NODE};
use server::http::Receipt;
use server::problem::Problem;

/// A node that has not answered by then is taken to hang, unless --timeout says.
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Serialize)]
struct Posted<'a> {
    vehicle: &'a str,
    time: Option<String>,
    lat: f64,
    lon: f64,
    occupied: Option<bool>,
}

#[derive(Serialize)]
struct Body<'a> {
    fixes: Vec<Posted<'a>>,
    heard: &'a [String],
}

#[derive(clap::Args)]
pub struct Cluster {
    /// Nodes of the cluster, of which any that is up will do; may be repeated
    #[arg(long, value_name = "URL,..", env = "WAYAHEAD_NODE", value_delimiter = ',', default_value = USUAL_NODE)]
    node: Vec<String>,
    #[command(flatten)]
    access: Access,
}

pub struct Nodes {
    /// The first is the one that last answered.
    clients: Vec<Client>,
    outage: Outage,
}

impl Nodes {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        let clients = cluster.node.iter().map(|url| cluster.access.client(url.trim())).collect::<Result<_>>()?;
        Ok(Self { clients, outage: Outage::of("the cluster") })
    }

    /// Returns once they are durable. The `heard` vehicles have sent only poor fixes.
    pub fn store(&mut self, fixes: &[VehicleFix], heard: &[String]) -> Result<Receipt> {
        let body = serde_json::to_vec(&Body { fixes: fixes.iter().map(posted).collect(), heard })?;
        self.ask(|client| client.upload("POST", "/v1/fixes", "application/json", &body))
    }

    /// Tries each node in turn until one answers. It fails only for what waiting cannot cure, such as a wrong token.
    pub fn ask<T>(&mut self, request: impl Fn(&Client) -> Result<T>) -> Result<T> {
        let mut failures = 0;
        loop {
            let cause = match request(&self.clients[0].trying_once(TIMEOUT)) {
                Ok(answer) => {
                    self.outage.end();
                    return Ok(answer);
                }
                Err(cause) if is_lasting(&cause) => return Err(cause),
                Err(cause) => cause,
            };
            self.clients.rotate_left(1);
            failures += 1;
            if failures % self.clients.len() == 0 {
                self.outage.wait(&cause);
            }
        }
    }

    /// The last trips would otherwise stay open for a while, in case more fixes came.
    pub fn await_counts(&self) -> Result<()> {
        let nothing = Body { fixes: Vec::new(), heard: &[] };
        let wait_at = |client: &Client| client.patient().call::<Receipt>("POST", "/v1/fixes?wait=true", &nothing);
        let mut waited = wait_at(&self.clients[0]);
        for client in &self.clients[1..] {
            waited = waited.or_else(|_| wait_at(client));
        }
        waited.map(drop).context("the fixes are stored, but not yet learned")
    }
}

fn posted((vehicle, fix): &VehicleFix) -> Posted<'_> {
    let [lon, lat] = fix.at.lon_lat();
    Posted { vehicle, time: traces::time::format(fix.time), lat, lon, occupied: fix.occupied }
}

fn is_lasting(cause: &anyhow::Error) -> bool {
    cause.downcast_ref::<Problem>().is_some_and(|problem| problem.status < 500 && !matches!(problem.status, 408 | 429))
}
