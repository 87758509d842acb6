//! Groups fixes by vehicle, whatever their order, spilling to a temporary file.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use foldhash::HashMap;

use crate::leaps::keeps_leaping;
use crate::{Fix, chunk};

/// Fixes held in memory before a spill: 24 MB.
const HELD_FIXES: usize = 1 << 20;

#[derive(Default)]
struct Vehicle {
    name: String,
    count: usize,
    held: Vec<Fix>,
    /// The offset and length of each spilled chunk.
    spilled: Vec<(u64, usize)>,
}

#[derive(Default)]
pub struct Sorter {
    places: HashMap<String, usize>,
    vehicles: Vec<Vehicle>,
    last: usize,
    held: usize,
    spill: Option<File>,
    spilled_bytes: u64,
}

impl Sorter {
    pub fn push(&mut self, name: &str, fix: Fix) -> io::Result<()> {
        if self.vehicles.get(self.last).is_none_or(|vehicle| vehicle.name != name) {
            self.last = self.places.get(name).copied().unwrap_or_else(|| {
                self.places.insert(name.into(), self.vehicles.len());
                self.vehicles.push(Vehicle { name: name.into(), ..Vehicle::default() });
                self.vehicles.len() - 1
            });
        }
        self.vehicles[self.last].held.push(fix);
        self.vehicles[self.last].count += 1;
        self.held += 1;
        if self.held == HELD_FIXES { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut bytes = Vec::new();
        for vehicle in self.vehicles.iter_mut().filter(|vehicle| !vehicle.held.is_empty()) {
            let chunk = chunk::encode(&std::mem::take(&mut vehicle.held));
            vehicle.spilled.push((self.spilled_bytes + bytes.len() as u64, chunk.len()));
            bytes.extend(chunk);
        }
        let file = self.spill.take().map_or_else(tempfile::tempfile, Ok)?;
        self.spill.insert(file).write_all(&bytes)?;
        (self.held, self.spilled_bytes) = (0, self.spilled_bytes + bytes.len() as u64);
        Ok(())
    }

    pub fn finish(mut self) -> Sorted {
        self.vehicles.sort_by(|a, b| a.name.cmp(&b.name));
        Sorted { vehicles: self.vehicles, spill: self.spill, on_leaps: Box::new(|_| {}) }
    }
}

/// Vehicles in name order. Any thread may load any of them.
pub struct Sorted {
    vehicles: Vec<Vehicle>,
    spill: Option<File>,
    /// Is called with each loaded vehicle whose fixes keep leaping between places, as those of several would.
    pub on_leaps: Box<dyn Fn(&str) + Send + Sync>,
}

impl Sorted {
    pub fn vehicles(&self) -> usize {
        self.vehicles.len()
    }

    /// The fixes of all vehicles, repeats included.
    pub fn total(&self) -> u64 {
        (0..self.vehicles()).map(|vehicle| self.count(vehicle) as u64).sum()
    }

    pub fn name(&self, vehicle: usize) -> &str {
        &self.vehicles[vehicle].name
    }

    /// Repeats included.
    pub fn count(&self, vehicle: usize) -> usize {
        self.vehicles[vehicle].count
    }

    /// A vehicle's fixes in runs of bounded size, in no order.
    pub fn runs(&self, vehicle: usize) -> impl Iterator<Item = io::Result<Vec<Fix>>> {
        let vehicle = &self.vehicles[vehicle];
        let spilled = self.spill.iter().flat_map(|file| {
            vehicle.spilled.iter().map(|&(offset, length)| {
                let (mut bytes, mut fixes) = (vec![0; length], Vec::new());
                file.read_exact_at(&mut bytes, offset)?;
                chunk::decode(&bytes, &mut fixes).ok_or_else(|| io::Error::other("the temporary file is damaged"))?;
                Ok(fixes)
            })
        });
        spilled.chain([Ok(vehicle.held.clone())])
    }

    /// A vehicle's distinct fixes in time order.
    pub fn fixes(&self, vehicle: usize) -> io::Result<Vec<Fix>> {
        let mut runs = self.runs(vehicle);
        let mut fixes = runs.next().transpose()?.unwrap_or_default();
        runs.try_for_each(|run| run.map(|run| fixes.extend(run)))?;
        fixes.sort();
        fixes.dedup();
        if keeps_leaping(&fixes) {
            (self.on_leaps)(self.name(vehicle));
        }
        Ok(fixes)
    }
}
