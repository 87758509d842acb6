//! Takes a request in OSRM's form to a node that can answer it.

use std::sync::Arc;

use cluster::Fallible;
use protocol::{Question, decode, encode};
use serde_bytes::ByteBuf;

use super::ask::ask_owner;
use super::held::json;
use crate::jobs::Work;
use crate::node::Node;
use crate::osrm::{Defaults, Failure, Request, Service};

/// Gives OSRM's JSON.
pub async fn osrm(node: &Arc<Node>, mut request: Request) -> Fallible<Result<Vec<u8>, Failure>> {
    let roads = node.roads()?;
    request.defaults = Defaults { prefer: node.settings.prefer, driving_side: node.settings.driving_side };
    if let Some(at) = request.options.get_mut("at").filter(|at| at.eq_ignore_ascii_case("now")) {
        *at = traces::time::format(node.present()).unwrap_or_default();
    }
    if matches!(request.service, Service::Match | Service::Nearest) {
        let is_heavy = request.is_heavy();
        let answer = move || request.answer_from_roads(&roads).map(|answer| json(&answer));
        return if is_heavy {
            node.jobs.run_heavy(move |_| answer()).await
        } else {
            node.jobs.run(Work::Computation, answer).await
        };
    }
    let answer: Result<ByteBuf, Failure> =
        decode(&ask_owner(node, "", Question::Osrm(encode(&request).into())).await?)?;
    Ok(answer.map(ByteBuf::into_vec))
}
