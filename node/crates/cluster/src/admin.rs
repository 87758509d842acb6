//! What an operator asks of the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use protocol::{MemberState, NodeId, Partition, Refusal, Request, WantedSettings};

use crate::fit::unpacked;
use crate::membership::FOUNDER;
use crate::store::Edit;
use crate::view::key;
use crate::{Fallible, Outcome, Replica};

impl Replica {
    /// The table changes only with a majority of the members, whose own tables are merged first.
    pub(crate) fn may_administer(&self) -> Fallible<()> {
        let mut cause = Refusal::OtherRing;
        for _ in 0..20 {
            let census = self.census();
            if census.view.formed && 2 * census.surveys.len() > census.view.present().count() {
                return Ok(());
            }
            cause = self.unserved(Partition::of(""));
            self.world.sleep(100);
        }
        Err(cause)
    }

    /// Another number of replicas is a hand-off: the old ones vouch for reads until the new have caught up.
    pub fn change_settings(&self, wanted: WantedSettings) -> Fallible<()> {
        wanted.check().map_err(Refusal::Invalid)?;
        self.may_administer()?;
        let mut is_overtaking = false;
        self.amend(Edit::default(), |view, table| {
            let (settings, now) = (wanted.over(view.settings), self.world.now());
            if settings.replicas != view.settings.replicas {
                is_overtaking = view.ring.is_resizing();
                if is_overtaking {
                    return;
                }
                table.set(key::FORMER_REPLICAS, &Some(view.settings.replicas), now);
            }
            table.set_at(key::SETTINGS, &settings, table.counter(key::SETTINGS).max(FOUNDER) + 1, now);
        })?;
        if is_overtaking {
            return Err(Refusal::OtherSettings(
                "the last change of replicas is not finished; see `wayahead status`".into(),
            ));
        }
        self.settle()?;
        if self.view().ring.is_resizing() { self.settle() } else { Ok(()) }
    }

    /// A member that is up hands off first. One that is down is removed at once, which
    /// takes `force` where it may have the only copy of a write, or no majority is left.
    pub fn remove(&self, member: &NodeId, force: bool) -> Fallible<()> {
        let (view, up) = (self.view(), self.up());
        let staying = |id: &NodeId| id != member && view.state(id) != Some(MemberState::Leaving);
        if !view.present().any(staying) {
            return Err(Refusal::OtherSettings("the last member cannot leave; stop it instead".into()));
        }
        if !force {
            let cure = |cause| Refusal::Unavailable(format!("{cause}; with no majority, removing takes --force"));
            self.may_administer().map_err(cure)?;
            let at_risk =
                view.ring.share(member).iter().filter(|&p| !view.ring.can_read(p, |id| up.contains(id))).count();
            if at_risk > 0 && !up.contains(member) {
                let cure = "start it again, or pass --force to give that data up";
                return Err(Refusal::OtherSettings(format!(
                    "{} may have the only copy of {at_risk} partitions; {cure}",
                    view.name(member)
                )));
            }
        }
        self.set_state(member, if up.contains(member) { MemberState::Leaving } else { MemberState::Left }, None)?;
        self.census();
        Ok(())
    }

    /// Erases all that is stored of some vehicles, and refuses from now on whatever is as old. Gives the cut-off.
    pub fn forget(&self, vehicles: &[Arc<str>]) -> Fallible<i64> {
        self.may_administer()?;
        let cutoff = self.account(vehicles)?.latest.max(self.world.now());
        self.amend(Edit::default(), |_, table| {
            vehicles
                .iter()
                .for_each(|vehicle| table.set_at(&format!("{}{vehicle}", key::FORGET), &cutoff, cutoff as u64, 0));
        })?;
        self.settle().map(|()| cutoff)
    }

    pub fn account(&self, vehicles: &[Arc<str>]) -> Fallible<Outcome> {
        let mut shares = BTreeMap::<NodeId, Vec<Arc<str>>>::new();
        for vehicle in vehicles {
            let partition = Partition::of(vehicle);
            let leader = self.candidates(partition).into_iter().next().ok_or_else(|| self.unserved(partition))?;
            shares.entry(leader).or_default().push(vehicle.clone());
        }
        let replies = self.call_all(shares.into_iter().map(|(node, vehicles)| (node, Request::Account { vehicles })));
        replies.into_iter().try_fold(Outcome::default(), |sum, (_, reply)| Ok(sum.and(unpacked(reply?)?)))
    }
}
