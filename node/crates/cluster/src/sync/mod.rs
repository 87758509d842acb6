//! Steps across nodes that several owners take: asking all, comparing, writing and waiting.

pub(crate) mod attempt;
pub mod barrier;
pub(crate) mod census;
pub(crate) mod compare;
pub(crate) mod member_state;
pub(crate) mod pace;
pub(crate) mod probe;
pub(crate) mod survey;
pub(crate) mod write;
