//! For supervisors and for Prometheus.

use std::sync::atomic::{AtomicU64, Ordering};

use actix_web::web::Data;
use actix_web::{HttpResponse, get};
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::access::{Can, READ};
use super::reply::{Response, Shared};
use super::traffic::Traffic;
use crate::jobs::Work;
use crate::node::Node;
use crate::problem::Problem;
use crate::store::room;
use crate::usage::MemoryParts;

/// Whether the process is alive
#[utoipa::path(responses((status = 200, body = String)))]
#[get("/healthz")]
pub async fn healthz() -> &'static str {
    "ok\n"
}

/// Whether this node has caught up on its share
#[utoipa::path(responses((status = 200, body = String)))]
#[get("/readyz")]
pub async fn readyz(node: Shared) -> Result<&'static str, Problem> {
    if let Some(refusal) = node.replica.stepped_down().or_else(|| node.replica.out_of_memory()) {
        return Err(refusal.into());
    }
    let ready = node.replica.view().formed && node.replica.is_serving() && !node.draining.load(Ordering::Relaxed);
    ready
        .then_some("ready\n")
        .ok_or_else(|| Problem::unavailable("the node is waiting for its peers, catching up or stopping"))
}

/// This node's figures, for Prometheus
#[utoipa::path(responses((status = 200, body = String, content_type = "application/openmetrics-text")))]
#[get("/metrics")]
pub async fn metrics(_: Can<READ>, node: Shared, traffic: Data<Traffic>) -> Response {
    let text = node.off_thread(Work::Check, move |node| {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry(node, &traffic)).map(|()| text)
    });
    let text = text.await?.map_err(Problem::invalid)?;
    Ok(HttpResponse::Ok().content_type("application/openmetrics-text; version=1.0.0; charset=utf-8").body(text))
}

fn registry(node: &Node, traffic: &Traffic) -> Registry {
    let mut registry = Registry::with_prefix("wayahead");
    let report = cluster::report(&node.replica);
    let view = node.replica.view();
    let usage = node.meter.usage();
    let up = &node.replica.presence().up;
    let gauges = [
        ("members", "Members of the cluster", view.present().count() as u64),
        ("members_up", "Members that this node sees up", view.present().filter(|id| up.contains(*id)).count() as u64),
        ("stepped_down", "1 while this node's disk takes no writes", report.survey.stepped_down.is_some().into()),
        ("partitions", "Partitions that this node holds", view.share.len() as u64),
        ("partitions_behind", "Partitions that it has to catch up on", report.backlog.partitions_to_fetch as u64),
        ("partitions_to_hand_off", "Partitions that it has to hand off", report.backlog.partitions_to_hand_off as u64),
        ("vehicles_to_learn", "Vehicles with fixes that are not yet learned", report.backlog.vehicles_to_learn as u64),
        ("vehicles", "Vehicles stored here", report.vehicles),
        ("fixes", "Fixes stored here", report.fixes),
        ("model_entries", "Counts in this node's part of the model", report.entries),
        ("model_bytes", "Memory of that part", report.memory.model()),
        ("hierarchy_bytes", "Memory of the hierarchy for tables and long routes", node.hierarchies.bytes()),
        ("stored_bytes", "Size of the store", report.stored_bytes),
        ("free_disk_bytes", "Room left on the store's disk", room::free(&node.settings.data_dir).unwrap_or_default()),
        ("keys", "Rows and counted batches that it keeps a key of in memory", report.keys),
        ("resident_bytes", "The memory that the process holds now", usage.resident_bytes),
        ("memory_limit_bytes", "The memory at which it stops counting", node.replica.memory_limit().unwrap_or(0)),
        ("out_of_memory", "1 while it has stopped counting at that limit", node.replica.model().0.is_halted.into()),
        ("peak_memory_bytes", "The most memory that the process has held", usage.peak_memory_bytes),
    ];
    gauges.into_iter().for_each(|(name, help, value)| registry.register(name, help, ConstGauge::new(value as i64)));
    let memory = Family::<[(&str, &str); 1], Gauge>::default();
    for (part, bytes) in MemoryParts::new(report.memory, usage.resident_bytes).named() {
        memory.get_or_create(&[("part", part)]).set(bytes as i64);
    }
    registry.register("memory_bytes", "The parts of its resident memory", memory);
    let lag = ConstGauge::new(report.learning_lag.as_secs_f64());
    registry.register("learning_lag_seconds", "How long the oldest stored change has waited to be learned", lag);
    traffic.register(&mut registry);
    let counters = [
        ("repaired_bytes", "Rows fetched by repair and hand-off", report.repaired_bytes),
        ("shuffled_bytes", "Batches of trips taken in to be counted", report.shuffled_bytes),
        ("erased", "Fixes and trips erased here, or dropped as erased when a peer sent them", report.erased),
        ("damaged_rows", "Stored rows that were found damaged", report.damaged_rows),
        ("hierarchy_updates", "Times that the hierarchy was given costs", node.hierarchies.updates()),
        ("peer_messages", "Messages sent to other nodes, replies aside", node.peers.sent()),
    ];
    counters.into_iter().for_each(|(name, help, value)| registry.register(name, help, ConstCounter::new(value)));
    let cpu = usage.cpu_seconds.into_iter().collect();
    let rejected = node.rejections.by_cause().into_iter().map(|(cause, count)| (cause.into(), count as f64)).collect();
    let families: [(_, _, _, Vec<_>); 2] = [
        ("cpu_seconds", "CPU time", "stage", cpu),
        ("rejected_fixes", "Fixes, trips and phones' messages that were not taken", "cause", rejected),
    ];
    for (name, help, label, values) in families {
        let family = Family::<Vec<(&str, String)>, Counter<f64, AtomicU64>>::default();
        values.into_iter().for_each(|(kind, value)| _ = family.get_or_create(&vec![(label, kind)]).inc_by(value));
        registry.register(name, help, family);
    }
    registry
}
