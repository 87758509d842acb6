//! A cache of each vehicle's sums over all time, under the default limits.

use std::sync::Arc;

use cluster::{Fallible, Holding, NamedZones, Replica};
use fleet::{ALWAYS, Limits, Rollup};
use foldhash::HashMap;
use parking_lot::Mutex;
use protocol::{Digest, Span, VehicleId};

/// The cache is emptied when it grows past this.
const CACHE_BYTES: usize = 512 << 20;

#[derive(PartialEq, Eq, Hash)]
struct Key {
    vehicle: VehicleId,
    zones_version: Option<String>,
}

struct Cached {
    /// Of the fixes that it sums.
    digest: Digest,
    rollup: Arc<Rollup>,
}

#[derive(Default)]
struct Cache {
    rollups: HashMap<Key, Cached>,
    bytes: usize,
}

#[derive(Default)]
pub struct Rollups(Mutex<Cache>);

impl Rollups {
    pub fn of(&self, replica: &Replica, holding: &Holding, zones: Option<&NamedZones>) -> Fallible<Arc<Rollup>> {
        let key = Key { vehicle: holding.vehicle.clone(), zones_version: zones.map(|zones| zones.version.clone()) };
        if let Some(cached) = self.0.lock().rollups.get(&key).filter(|cached| cached.digest == holding.fix_digest) {
            return Ok(cached.rollup.clone());
        }
        let fixes = replica.fixes(&holding.vehicle, Span::ALWAYS)?;
        let rollup = Arc::new(Rollup::new(&fixes, &ALWAYS, &Limits::default(), zones.map(|zones| &zones.index)));
        let mut cache = self.0.lock();
        if cache.bytes > CACHE_BYTES {
            *cache = Cache::default();
        }
        cache.bytes += rollup.bytes();
        if let Some(old) = cache.rollups.insert(key, Cached { digest: holding.fix_digest, rollup: rollup.clone() }) {
            cache.bytes -= old.rollup.bytes();
        }
        Ok(rollup)
    }

    pub fn retain(&self, keep: impl Fn(&VehicleId) -> bool) {
        let mut cache = self.0.lock();
        cache.rollups.retain(|key, _| keep(&key.vehicle));
        cache.bytes = cache.rollups.values().map(|cached| cached.rollup.bytes()).sum();
    }
}
