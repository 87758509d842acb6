//! What an owner is, what it may read and whom it may tell, and how a request is made.

pub(crate) mod askers;
pub(crate) mod call;
pub(crate) mod mail;
pub(crate) mod mailbox;
pub(crate) mod options;
pub(crate) mod outbox;
pub(crate) mod owner;
pub(crate) mod presence;
pub(crate) mod published;
pub(crate) mod publisher;
pub(crate) mod replica;
pub(crate) mod responder;
pub(crate) mod role;
pub(crate) mod world;
