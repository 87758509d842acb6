//! Loads the road map and the zone sets that the table names, from this node's disk or from any peer that has them.

use std::sync::Arc;

use protocol::{FileRef, NodeId, Refusal, Request, content_id};
use roads::{Extract, Roads};
use serde_bytes::ByteBuf;
use zones::Index;

use crate::records::maps::{Maps, NamedZones};
use crate::records::packing::unpack;
use crate::records::view::View;
use crate::records::{Fallible, damaged};
use crate::runtime::call::call;
use crate::runtime::publisher::Publisher;
use crate::runtime::replica::Replica;
use crate::store::disk::{Change, Space};
use crate::store::files::in_pieces;
use crate::sync::census::reachable;

/// Brings the loaded files into line with the table.
pub(super) fn load(replica: &Replica, publisher: &Publisher<Maps>) -> Fallible<()> {
    let view = replica.view();
    let mut maps = Maps::clone(&replica.maps());
    if maps.lacking(&view) == 0 && maps.zones.len() == view.zones.len() {
        return Ok(());
    }
    let publish = |maps: &Maps| {
        publisher.publish(maps.clone());
        replica.world.wake_all();
    };
    if !maps.has_roads_of(&view) {
        let bytes = view.roads.as_ref().map(|file| read(replica, file)).transpose()?;
        let extract = bytes.map(|bytes| Extract::from_bytes(&bytes)).transpose().map_err(damaged)?;
        maps.roads = extract.map(|extract| Roads::new(&extract).into());
        maps.roads_version = view.roads.as_ref().map(|file| file.id.clone());
        publish(&maps);
    }
    maps.zones.retain(|name, zones| view.zones.get(name).is_some_and(|file| file.id == zones.version));
    for (name, file) in &view.zones {
        if !maps.zones.contains_key(name) {
            let set = unpack(&read(replica, file)?)?;
            let zones = NamedZones { version: file.id.clone(), index: Index::new(&set), set };
            maps.zones.insert(name.clone(), zones.into());
        }
    }
    publish(&maps);
    delete_unused(replica, view)
}

/// From this node's disk, or else from a peer's to this one's.
fn read(replica: &Replica, file: &FileRef) -> Fallible<Vec<u8>> {
    let read_from = |node: &NodeId| {
        let mut bytes = Vec::new();
        for piece in 0..file.pieces {
            bytes.extend(call::<ByteBuf>(replica, node, Request::File { id: file.id.clone(), piece }).ok()?);
        }
        (content_id(&bytes) == file.id).then_some(bytes)
    };
    for node in reachable(replica) {
        if let Some(bytes) = read_from(&node) {
            if node != *replica.id() {
                replica.commit(in_pieces(&bytes).1, true)?;
            }
            return Ok(bytes);
        }
    }
    Err(Refusal::FileMissing { id: file.id.clone() })
}

fn delete_unused(replica: &Replica, view: Arc<View>) -> Fallible<()> {
    let mut unused = Vec::new();
    replica.disk.scan(Space::Files, &[], &mut |key, _| {
        if !view.roads.iter().chain(view.zones.values()).any(|file| key.starts_with(file.id.as_bytes())) {
            unused.push(Change::delete(Space::Files, key));
        }
        Ok(())
    })?;
    // A later table may name one of them.
    replica.amend(unused, move |latest, _| {
        let is_same = latest.roads == view.roads && latest.zones == view.zones;
        if is_same { Ok(()) } else { Err(Refusal::RoadsNotFetched) }
    })
}
