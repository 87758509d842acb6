//! One vehicle's endless series of drives.

use std::f32::consts::TAU;

use roads::{EdgeIndex, Point, Turn};
use traces::Fix;

use crate::City;

/// The standard deviation of GPS error, in metres.
const NOISE: f32 = 4.0;
const HOUR: i64 = 3_600_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habits {
    /// Goes anywhere, free and occupied by turns, by whichever way seems good at the time.
    Taxi,
    /// Keeps to three places, and to its own ways between them.
    Commuter,
    /// A commuter whose places depend on the day and the hour, and who now and then goes anywhere.
    VariedCommuter,
}

pub struct Drive {
    /// The true route.
    pub edges: Vec<EdgeIndex>,
    pub fixes: Vec<Fix>,
}

pub struct Driver<'a> {
    city: &'a City,
    habits: Habits,
    taste: u64,
    rng: fastrand::Rng,
    at: EdgeIndex,
    time: i64,
    interval: i64,
    drives: usize,
    errand: u64,
    /// Whether it stops between drives and for the night.
    pub rests: bool,
}

impl City {
    /// A driver that starts at `time` and reports every `interval`, both in milliseconds.
    pub fn driver(&self, number: usize, habits: Habits, time: i64, interval: i64) -> Driver<'_> {
        let taste = protocol::mix(protocol::mix(self.seed) ^ number as u64);
        let at = self.places[taste as usize % self.places.len()].0;
        Driver {
            city: self,
            habits,
            taste,
            rng: fastrand::Rng::with_seed(taste),
            at,
            time,
            interval,
            drives: 0,
            errand: 0,
            rests: true,
        }
    }
}

impl Driver<'_> {
    /// The number of one of its own places, of which 0 is its home.
    fn varied_errand(&mut self) -> u64 {
        // 1970 began on a Thursday.
        let weekday = (self.time / (24 * HOUR) + 3) as u64 % 7;
        let is_morning = self.time / HOUR % 24 < 12;
        if self.rng.u8(..8) == 0 {
            self.rng.u64(..)
        } else if self.errand != 0 && self.rng.u8(..4) > 0 {
            0
        } else if weekday >= 5 {
            weekday
        } else if is_morning {
            1
        } else {
            2 + weekday % 2
        }
    }

    fn route(&mut self) -> Vec<EdgeIndex> {
        let places = &self.city.places;
        let place = match self.habits {
            Habits::Taxi => (self.rng.f32().powi(2) * places.len() as f32) as usize,
            Habits::Commuter => protocol::mix(self.taste ^ [0, 1, 0, 1, 0, 2][self.drives % 6]) as usize,
            Habits::VariedCommuter => {
                self.errand = self.varied_errand();
                protocol::mix(self.taste ^ self.errand) as usize
            }
        };
        let away = places.iter().cycle().skip(place % places.len()).take(places.len());
        let reachable = away.into_iter().find(|(_, tenths)| (300..u32::MAX).contains(&tenths[self.at as usize]));
        let Some((_, tenths)) = reachable else { return vec![self.at] };
        let onward = |&edge: &EdgeIndex| {
            let cost = |turn: &&Turn| {
                let whim = match self.habits {
                    Habits::Commuter | Habits::VariedCommuter if self.rng.u8(..20) > 0 => {
                        protocol::mix(self.taste ^ u64::from(turn.to)) as u32 % 400
                    }
                    _ => self.rng.u32(..120),
                };
                tenths[turn.to as usize] + u32::from(turn.angle.unsigned_abs()) / 2 + whim
            };
            let nearer = |turn: &&Turn| !turn.reverses && tenths[turn.to as usize] < tenths[edge as usize];
            self.city.roads.turns(edge).iter().filter(nearer).min_by_key(cost).map(|turn| turn.to)
        };
        std::iter::successors(Some(self.at), onward).collect()
    }

    fn blurred(&mut self, point: Point) -> Point {
        let (metres, (north, east)) =
            (NOISE * (-2.0 * (1.0 - self.rng.f32()).ln()).sqrt(), (TAU * self.rng.f32()).sin_cos());
        // Receivers report millionths of a degree.
        let moved = |units: i32, by: f32| (units + by as i32) / 10 * 10;
        Point { lat: moved(point.lat, metres * north * 90.0), lon: moved(point.lon, metres * east * 117.0) }
    }
}

impl Iterator for Driver<'_> {
    type Item = Drive;

    /// From the middle of one edge to the middle of another.
    fn next(&mut self) -> Option<Drive> {
        let (edges, roads) = (self.route(), &self.city.roads);
        let occupied = (self.habits == Habits::Taxi).then_some(self.drives % 2 == 1);
        let (mut fixes, mut clock) = (Vec::new(), self.time as f64);
        for (at, &edge) in edges.iter().enumerate() {
            let (from, to) = (if at == 0 { 0.5 } else { 0.0 }, if at + 1 == edges.len() { 0.5 } else { 1.0 });
            let whole = f64::from(roads.edge(edge).seconds_at_limit() * (1.3 + 0.5 * self.rng.f32())) * 1000.0;
            while (self.time as f64) < clock + whole * (to - from) {
                let share = from + (self.time as f64 - clock) / whole;
                let at = self.blurred(roads.point_at(edge, share as f32 * roads.edge(edge).length));
                fixes.push(Fix { time: self.time, at, occupied });
                self.time += self.interval;
            }
            clock += whole * (to - from);
        }
        (self.at, self.drives) = (edges[edges.len() - 1], self.drives + 1);
        let at = self.blurred(roads.point_at(self.at, roads.edge(self.at).length / 2.0));
        fixes.push(Fix { time: self.time, at, occupied });
        let hour = self.time / HOUR % 24;
        self.time += match self.habits {
            _ if !self.rests => self.interval,
            Habits::Commuter => self.rng.i64(2..9) * HOUR,
            Habits::VariedCommuter if hour >= 18 => (31 - hour) * HOUR + self.rng.i64(0..HOUR),
            Habits::VariedCommuter => self.rng.i64(HOUR..5 * HOUR),
            Habits::Taxi if hour < 5 && self.rng.u8(..3) == 0 => self.rng.i64(4..7) * HOUR,
            Habits::Taxi if occupied == Some(true) && ![8, 9, 17, 18, 19].contains(&hour) => {
                self.rng.i64(60..2400) * 1000
            }
            Habits::Taxi => self.interval,
        };
        Some(Drive { edges, fixes })
    }
}
