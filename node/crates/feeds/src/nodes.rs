//! Sends fixes to whichever node takes them.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use traces::VehicleFix;

use crate::outage::Outage;
use client::remote::{Access, Client};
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
}

pub struct Nodes {
    /// The first is the one that last took fixes.
    clients: Vec<Client>,
    outage: Outage,
}

impl Nodes {
    pub fn new(urls: &[String], access: &Access) -> Result<Self> {
        let clients = urls.iter().map(|url| access.client(url.trim())).collect::<Result<_>>()?;
        Ok(Self { clients, outage: Outage::of("the cluster") })
    }

    /// Returns once they are durable. It fails only for what waiting cannot cure, such as a wrong token.
    pub fn store(&mut self, fixes: &[VehicleFix]) -> Result<Receipt> {
        let body = serde_json::to_vec(&Body { fixes: fixes.iter().map(posted).collect() })?;
        let mut failures = 0;
        loop {
            let client = self.clients[0].trying_once(TIMEOUT);
            let cause = match client.upload("POST", "/v1/fixes", "application/json", &body) {
                Ok(receipt) => {
                    self.outage.end();
                    return Ok(receipt);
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
        let nothing = Body { fixes: Vec::new() };
        let waited = self.clients[0].patient().call::<Receipt>("POST", "/v1/fixes?wait=true", &nothing);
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
