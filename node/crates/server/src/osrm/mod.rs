//! OSRM's services, so that its clients need only a new URL. Routes and times are the learned ones.

mod grammar;
mod matching;
mod options;
mod request;
mod routing;
mod shapes;
mod snapping;
mod table;

use ppm::Model;
use roads::Roads;
use serde_json::Value;

pub use self::grammar::Failure;
use self::options::Options;
pub use self::request::{Defaults, Request, Service};
use crate::jobs::Demand;
use crate::node::Node;
use crate::query::{Ways, conditions};

/// Nobody gets to see this failure.
fn check_demand(demand: &Demand) -> Result<(), Failure> {
    if demand.lasts() { Ok(()) } else { Err(Failure::new("TooBig", "the work was given up")) }
}

impl Request {
    /// For the services that need only the map.
    pub fn answer_from_roads(&self, roads: &Roads) -> Result<Value, Failure> {
        let options = Options::parse(self)?;
        let answer = match self.service {
            Service::Nearest => snapping::nearest(&options, roads),
            _ => matching::answer(&options, roads),
        };
        answer.map(|answer| options.finished(answer, roads))
    }

    pub fn answer_from_model(
        &self,
        node: &Node,
        model: &Model,
        roads: &Roads,
        demand: &Demand,
    ) -> Result<Value, Failure> {
        let options = Options::parse(self)?;
        let conditions = conditions(node, model, options.at, None);
        let ways = Ways::new(node, model, &conditions);
        let answer = match self.service {
            Service::Table => table::answer(&options, ways, roads, demand),
            _ => routing::answer(&options, ways, roads, demand),
        };
        answer.map(|answer| options.finished(answer, roads))
    }
}
