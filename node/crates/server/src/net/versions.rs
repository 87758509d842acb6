//! Which versions of the protocols a peer speaks, and what is said to one that shares none with this node.

use cluster::View;
use protocol::{ClusterTable, SPOKEN_VERSIONS, decode, encode};
use serde::{Deserialize, Serialize};

const PREFIX: &str = "/wayahead/";
const CURE: &str = "stop all nodes, and start them all with one release; their stores are kept";

/// What this node tells every peer on connecting.
pub fn announcement() -> String {
    format!("{PREFIX}{}", SPOKEN_VERSIONS.map(|version| version.to_string()).join(","))
}

/// Says why this node cannot work with a peer that announces this.
pub fn mismatch(announced: &str) -> Option<String> {
    let theirs = announced.strip_prefix(PREFIX).unwrap_or_default();
    let is_shared = |version: &str| version.parse().is_ok_and(|version| SPOKEN_VERSIONS.contains(&version));
    let ours = announcement();
    let difference = format!("it speaks {announced} and this node {ours}; {CURE}");
    (!theirs.split(',').any(is_shared)).then_some(difference)
}

/// The answer to any request of version 1, in the form of that version.
pub fn refuse_version_1(request: &[u8], view: &View) -> Vec<u8> {
    #[derive(Deserialize)]
    enum Request {
        Meet { table: ClusterTable },
    }
    #[derive(Serialize)]
    enum Refusal {
        /// Shown by its `status`.
        Unavailable(String),
        /// Makes it stop, with this message.
        OtherSettings(String),
    }
    let cause = format!("the peer runs a newer wayahead, which speaks {}; {CURE}", announcement());
    let is_newcomer = |Request::Meet { table }| {
        let is_alone = table.under::<protocol::Member>("member/").count() <= 1;
        view.formed && (table.counter("formed") == 0 || (is_alone && view.present().count() > 1))
    };
    let stops = decode(request).is_ok_and(is_newcomer);
    encode(&Err::<(), _>(if stops { Refusal::OtherSettings(cause) } else { Refusal::Unavailable(cause) }))
}
