//! The owners of a node, by name.

/// Names an owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Membership,
    Registrar,
    Dispatcher,
    Writer,
    Repairer,
    Learner,
    Counter,
    Fitter,
    Scrubber,
    Teller,
}

impl Role {
    pub const ALL: [Self; 10] = [
        Self::Membership,
        Self::Registrar,
        Self::Dispatcher,
        Self::Writer,
        Self::Repairer,
        Self::Learner,
        Self::Counter,
        Self::Fitter,
        Self::Scrubber,
        Self::Teller,
    ];

    /// How many messages may wait in its mailbox.
    pub fn mailbox(self) -> usize {
        match self {
            Self::Dispatcher => 16_384,
            Self::Learner | Self::Counter | Self::Teller => 4096,
            Self::Membership | Self::Registrar | Self::Writer => 1024,
            Self::Repairer | Self::Fitter | Self::Scrubber => 256,
        }
    }
}
