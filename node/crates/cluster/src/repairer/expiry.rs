//! Moves the first day that is kept, which only ever advances.

use protocol::{ClusterTable, Day, Refusal, Time};

use crate::census::Census;
use crate::replica::Replica;
use crate::view::{View, key};
use crate::world::Fallible;

/// A node with no other member has no second clock. It moves the cut-off by itself by at most so many days.
const LONGEST_LONE_STEP: i32 = 7;

/// Today, and `keep_days` whole days before it, are kept.
pub(crate) fn first_kept_day(now: Time, keep_days: u32) -> Day {
    Day(now.day().0.saturating_sub_unsigned(keep_days).max(0))
}

pub(crate) fn expire(table: &mut ClusterTable, first_kept: Day) {
    table.set_at(key::FIRST_KEPT_DAY, &first_kept, first_kept.0.max(0) as u64, Time(0));
}

/// By one node's clock alone.
pub(crate) fn is_due(view: &View, now: Time) -> bool {
    view.keep_days > 0 && first_kept_day(now, view.keep_days) > view.erasures.expired.before.day()
}

pub(super) fn advance(replica: &Replica, census: &Census) -> Fallible<()> {
    let keep_days = census.view.keep_days;
    let Some(now) = census.clock(replica) else { return Ok(()) };
    let first_kept = first_kept_day(now, keep_days);
    let step = first_kept.0 - census.view.erasures.expired.before.day().0;
    if keep_days == 0 || step <= 0 {
        return Ok(());
    }
    if census.view.present().count() == 1 && step > LONGEST_LONE_STEP {
        return Err(Refusal::Conflict(format!(
            "by this node's clock {step} more days would expire at once; if the clock is right, run \
             `wayahead cluster set keep-days {keep_days}`"
        )));
    }
    replica.amend(Vec::new(), move |view, table| {
        if view.keep_days == keep_days {
            expire(table, first_kept);
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use protocol::Origin;

    use crate::testing::{Solo, fixes_at};
    use crate::{erase, report};

    const DAY: Duration = Duration::from_secs(86_400);

    #[test]
    fn days_expire_one_by_one_and_a_lone_clock_that_jumps_erases_nothing() {
        let solo = Solo::new();
        let now = solo.replica.world.now();
        let times: Vec<_> = (0..4).rev().map(|days| (now - days * DAY).0).collect();
        solo.write("cab", &fixes_at(&times), Origin::File).unwrap();
        erase::keep_days(&solo.replica, 2).unwrap();
        assert_eq!(solo.replica.catalog().fixes, 3);
        solo.set_clock(now + DAY);
        solo.pass(Duration::from_secs(5));
        assert_eq!(solo.replica.catalog().fixes, 2);
        solo.set_clock(now + 400 * DAY);
        solo.pass(Duration::from_secs(5));
        assert_eq!(solo.replica.catalog().fixes, 2);
        assert!(report(&solo.replica).trouble.unwrap().contains("399 more days"));
    }
}
