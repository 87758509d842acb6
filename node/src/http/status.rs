//! The cluster at a glance.

use actix_web::{HttpResponse, get};
use futures::future::join_all;
use protocol::{Backlog, MemberState, Report, decode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::access::{Can, READ};
use super::{Response, Shared};
use crate::net::Address;
use crate::query::Question;
use crate::usage::Usage;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Status {
    /// The node that answered.
    pub id: String,
    /// Nothing is pending among the nodes that are up, and they are a majority.
    pub settled: bool,
    /// False until the expected nodes have met.
    pub formed: bool,
    /// How many the node that answered expects.
    pub expect_nodes: usize,
    pub roads_version: Option<String>,
    pub replicas: usize,
    pub order: usize,
    pub model: String,
    pub nodes: Vec<NodeStatus>,
}

/// The figures are zero for a node that is down.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct NodeStatus {
    pub id: String,
    pub name: String,
    pub address: String,
    pub version: String,
    /// up, down, joining or leaving.
    pub state: String,
    pub partitions: usize,
    /// What it has still to do, in words.
    pub pending: Vec<String>,
    /// Why its last background pass failed.
    pub trouble: Option<String>,
    pub vehicles: u64,
    pub fixes: u64,
    /// The counts in its part of the model.
    pub entries: u64,
    pub fix_bytes: u64,
    pub stored_bytes: u64,
    pub model_bytes: u64,
    /// Fetched from other nodes since its start: rows, and counts.
    pub repaired_bytes: u64,
    pub shuffled_bytes: u64,
    #[serde(flatten)]
    pub usage: Usage,
}

fn pending(report: &Report, counted_all: bool) -> Vec<String> {
    let Backlog { vehicles_to_learn, partitions_to_fetch, partitions_to_hand_off, files_to_fetch } = report.backlog;
    let amounts = [
        (vehicles_to_learn, "vehicles to learn"),
        (partitions_to_fetch, "partitions to catch up on"),
        (partitions_to_hand_off, "partitions to hand off"),
        (files_to_fetch, "maps to fetch"),
    ];
    let amounts =
        amounts.into_iter().filter(|(amount, _)| *amount > 0).map(|(amount, what)| format!("{amount} {what}"));
    amounts
        .chain((!counted_all).then(|| "counting".into()))
        .chain((counted_all && !report.fitted).then(|| "fitting".into()))
        .collect()
}

/// The members, their shares and what is pending
#[utoipa::path(responses((status = 200, body = Status)))]
#[get("/v1/status")]
pub async fn status(_: Can<READ>, node: Shared) -> Response {
    let found = node.errand(|node| Ok(node.replica.status())).await?;
    let (view, counted) = (&found.view, found.batches());
    let describe = async |id| {
        let (member, report): (&protocol::Member, _) =
            (&view.members[id], found.reports.get(id).and_then(Option::as_ref));
        let usage = if report.is_some() { node.ask(id, &Question::Usage).await.ok() } else { None };
        let figure = |read: fn(&Report) -> u64| report.map_or(0, read);
        NodeStatus {
            id: id.to_string(),
            name: member.name.clone(),
            address: member
                .addresses
                .first()
                .and_then(|first| first.parse().ok())
                .map(|Address(address)| address)
                .unwrap_or_default(),
            version: member.version.clone(),
            state: match member.state {
                _ if report.is_none() => "down",
                MemberState::Joining => "joining",
                MemberState::Active => "up",
                MemberState::Leaving | MemberState::Left => "leaving",
            }
            .into(),
            partitions: view.ring.share(id).len(),
            pending: report
                .map(|report| pending(report, counted.is_none_or(|all| all == report.counted)))
                .unwrap_or_default(),
            trouble: report.and_then(|report| report.trouble.clone()),
            vehicles: figure(|report| report.vehicles),
            fixes: figure(|report| report.fixes),
            entries: figure(|report| report.entries),
            fix_bytes: figure(|report| report.fix_bytes),
            stored_bytes: figure(|report| report.stored_bytes),
            model_bytes: figure(|report| report.model_bytes),
            repaired_bytes: figure(|report| report.repaired_bytes),
            shuffled_bytes: figure(|report| report.shuffled_bytes),
            usage: usage.and_then(|usage| decode(&usage).ok()).unwrap_or_default(),
        }
    };
    let mut nodes = join_all(view.present().map(describe)).await;
    nodes.sort_by(|a, b| (&a.name, &a.address).cmp(&(&b.name, &b.address)));
    Ok(HttpResponse::Ok().json(Status {
        id: node.replica.id().to_string(),
        settled: found.is_settled(),
        formed: view.formed,
        expect_nodes: node.settings.expect_nodes,
        roads_version: view.roads.as_ref().map(|file| file.id.clone()),
        replicas: view.settings.replicas,
        order: view.settings.order,
        model: view.settings.model.to_string(),
        nodes,
    }))
}
