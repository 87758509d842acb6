//! The cluster at a glance.

use actix_web::{HttpResponse, get};
use futures::future::join_all;
use protocol::{Backlog, MemberState, Question, Report, decode};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::access::{Can, READ};
use super::reply::{Response, Shared};
use crate::address::Address;
use crate::jobs::Work;
use crate::query::ask;
use crate::usage::{MemoryParts, Usage};

const OLD_MAP: &str = "the map was read by an earlier release, which passed over tolls, locked gates and some other tags; \
                       run `wayahead roads load FILE --replace` to apply them";

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Status {
    /// The node that answered.
    pub id: String,
    /// The same on all nodes of one cluster. Null until it has formed.
    pub cluster_id: Option<String>,
    /// Nothing is pending among the nodes that are up, and they are a majority.
    pub settled: bool,
    /// False until the expected nodes have met.
    pub formed: bool,
    /// How many the node that answered expects.
    pub expect_nodes: usize,
    /// The partitions for which no node answers, and those of which too few replicas take writes.
    #[serde(default)]
    pub unserved_partitions: usize,
    #[serde(default)]
    pub unwritable_partitions: usize,
    pub roads_version: Option<String>,
    pub replicas: usize,
    pub order: usize,
    pub model: String,
    /// By whose clocks the hours of the week go.
    #[serde(default)]
    pub timezone: String,
    /// Zero keeps everything.
    #[serde(default)]
    pub keep_days: u32,
    /// Whatever has an earlier time is erased, of every vehicle.
    pub kept_from: Option<String>,
    /// What an operator should do for the cluster as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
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
    /// Whether it is up, has all rows and maps of its share, and answers for it.
    #[serde(default)]
    pub caught_up: bool,
    /// Whether its disk takes no writes, so that it holds and answers nothing meanwhile.
    #[serde(default)]
    pub stepped_down: bool,
    /// What an operator should know of.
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
    /// The parts of `resident_bytes`.
    #[serde(default)]
    pub memory: MemoryParts,
    #[serde(flatten)]
    pub usage: Usage,
}

fn is_caught_up(Report { survey, backlog, .. }: &Report) -> bool {
    survey.caught_up && survey.stepped_down.is_none() && backlog.partitions_to_fetch + backlog.files_to_fetch == 0
}

fn pending(report: &Report, counted_all: bool) -> Vec<String> {
    let Backlog {
        vehicles_to_learn,
        partitions_to_fetch,
        partitions_to_hand_off,
        files_to_fetch,
        rows_to_erase,
        is_scrubbing,
    } = report.backlog;
    let amounts = [
        (vehicles_to_learn, "vehicle", "learn"),
        (partitions_to_fetch, "partition", "catch up on"),
        (partitions_to_hand_off, "partition", "hand off"),
        (files_to_fetch, "map", "fetch"),
        (rows_to_erase, "row", "erase"),
    ];
    let words = |(amount, thing, job)| format!("{amount} {thing}{} to {job}", if amount == 1 { "" } else { "s" });
    let amounts = amounts.into_iter().filter(|(amount, ..)| *amount > 0).map(words);
    amounts
        .chain((!counted_all).then(|| "counting".into()))
        .chain((counted_all && !report.fitted).then(|| "fitting".into()))
        .chain(is_scrubbing.then(|| "rewriting its store".into()))
        .collect()
}

/// The members, their shares and what is pending
#[utoipa::path(responses((status = 200, body = Status)))]
#[get("/v1/status")]
pub async fn status(_: Can<READ>, node: Shared) -> Response {
    let found = node.off_thread(Work::Check, |node| cluster::Status::gather(&node.replica)).await?;
    let view = &found.view;
    let counted = found.batches();
    let kept_from = view.erasures.expired.before.0;
    let describe = async |id| {
        let member: &protocol::Member = &view.members[id];
        let report = found.reports.get(id).and_then(Option::as_deref);
        let usage = if report.is_some() { ask(&node, id, &Question::Usage).await.ok() } else { None };
        let usage: Usage = usage.and_then(|usage| decode(&usage).ok()).unwrap_or_default();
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
                .map(|report| pending(report, counted.is_none_or(|all| all == report.survey.counted)))
                .unwrap_or_default(),
            caught_up: member.state == MemberState::Active && report.is_some_and(is_caught_up),
            stepped_down: report.is_some_and(|report| report.survey.stepped_down.is_some()),
            trouble: node.peers.mismatch(id).or_else(|| report?.trouble.clone()),
            vehicles: figure(|report| report.vehicles),
            fixes: figure(|report| report.fixes),
            entries: figure(|report| report.entries),
            fix_bytes: figure(|report| report.fix_bytes),
            stored_bytes: figure(|report| report.stored_bytes),
            model_bytes: figure(|report| report.memory.model()),
            repaired_bytes: figure(|report| report.repaired_bytes),
            shuffled_bytes: figure(|report| report.shuffled_bytes),
            memory: MemoryParts::new(report.map(|report| report.memory).unwrap_or_default(), usage.resident_bytes),
            usage,
        }
    };
    let mut nodes = join_all(view.present().map(describe)).await;
    let has_old_map = node.replica.maps().roads.as_ref().is_some_and(|roads| !roads.has_marks());
    nodes.sort_by(|a, b| (&a.name, &a.address).cmp(&(&b.name, &b.address)));
    Ok(HttpResponse::Ok().json(Status {
        id: node.replica.id().to_string(),
        cluster_id: view.cluster_id(),
        settled: found.is_settled(),
        formed: view.formed,
        expect_nodes: node.settings.expect_nodes,
        unserved_partitions: found.unserved().len(),
        unwritable_partitions: found.unwritable().len(),
        roads_version: view.roads.as_ref().map(|file| file.id.clone()),
        replicas: view.settings.replicas,
        order: view.settings.order,
        model: view.settings.model.to_string(),
        timezone: view.clocks.name().into(),
        keep_days: view.keep_days,
        kept_from: if kept_from > 0 { traces::time::format(kept_from) } else { None },
        warning: has_old_map.then(|| OLD_MAP.into()),
        nodes,
    }))
}
