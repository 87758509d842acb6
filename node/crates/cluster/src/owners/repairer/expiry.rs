//! Moves the first day that is kept, of the input and of the log. Each only ever advances.

use protocol::{Day, Refusal, Time};

use crate::records::Fallible;
use crate::records::event::DAYS_KEPT;
use crate::records::view::{expire, first_kept_day, key};
use crate::runtime::replica::Replica;
use crate::sync::census::Census;

/// A node with no other member has no second clock. It moves the cut-off by itself by at most so many days.
const LONGEST_LONE_STEP: i32 = 7;

fn is_lone_jump(census: &Census, days: i32) -> bool {
    census.view.present().count() == 1 && days > LONGEST_LONE_STEP
}

/// It moves only just past what is to go, so a clock that was far ahead does no lasting harm.
/// A lone node whose clock has jumped keeps its events until one of them is due in the ordinary way.
pub(super) fn advance_log(replica: &Replica, census: &Census) -> Fallible<()> {
    let Some(now) = census.clock(replica) else { return Ok(()) };
    let catalog = replica.catalog();
    let first_due_to_stay = first_kept_day(now, DAYS_KEPT);
    let last_to_go = catalog.logged_before(first_due_to_stay).last();
    let Some(first_kept) = last_to_go.map(|key| Day(key.bucket).plus(1)) else { return Ok(()) };
    let days_overdue = first_due_to_stay.0 - first_kept.0;
    if first_kept <= replica.view().first_logged_day || is_lone_jump(census, days_overdue) {
        return Ok(());
    }
    replica.amend(Vec::new(), move |_, table| {
        table.set_at(key::FIRST_LOGGED_DAY, &first_kept, first_kept.0.max(0) as u64, Time(0));
        Ok(())
    })
}

pub(super) fn advance(replica: &Replica, census: &Census) -> Fallible<()> {
    let keep_days = census.view.keep_days;
    let Some(now) = census.clock(replica) else { return Ok(()) };
    let first_kept = first_kept_day(now, keep_days);
    let step = first_kept.0 - census.view.erasures.expired.before.day().0;
    if keep_days == 0 || step <= 0 {
        return Ok(());
    }
    if is_lone_jump(census, step) {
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

    use crate::api::erase;
    use crate::api::status::report;
    use crate::testing::{Solo, fixes_at};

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
