//! The actor that hosts one owner, on a thread of its own. It decides nothing: it hands over mail, and has the owner
//! work when that says it is due.

use std::sync::Arc;
use std::time::Duration;

use actix::dev::channel::{AddressReceiver, channel};
use actix::{Actor, ActorFutureExt, Addr, Arbiter, AsyncContext, Context, Handler, Message, SpawnHandle, fut};
use cluster::{Hosted, Role};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::clock::uptime;
use crate::memory;
use crate::priority::Priority;
use crate::usage::{Meter, thread_seconds};
use crate::vital::Vital;

/// An owner with nothing to do is asked again after so long.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
/// Once an owner has done no work of so many CPU seconds for so long, the memory that it has freed is given back.
/// The rounds of a live feed stay below that: each would have its pages zeroed again.
const REAL_WORK: f64 = 0.25;
const REST: Duration = Duration::from_secs(2);
const WAITING_WAKES: usize = 4;

/// The owner has mail, or something that it reads has been published anew.
#[derive(Message)]
#[rtype(result = "()")]
struct Wake;

/// The addresses of all hosts, by role.
pub struct Hosts(Vec<Addr<Host>>);

/// The other ends of those, until the hosts start.
pub struct Vacancies(Vec<AddressReceiver<Host>>);

impl Hosts {
    pub fn new() -> (Self, Vacancies) {
        let (senders, receivers): (Vec<_>, _) = Role::ALL.into_iter().map(|_| channel(WAITING_WAKES)).unzip();
        (Self(senders.into_iter().map(Addr::new).collect()), Vacancies(receivers))
    }

    pub fn wake(&self, role: Role) {
        // A host that has no room for one more will look anyway.
        _ = self.0[role as usize].try_send(Wake);
    }
}

impl Vacancies {
    /// `owners` are in the order of the roles. The Learner and the Counter each get `threads` more.
    pub fn fill(self, owners: Vec<Box<dyn Hosted>>, threads: usize, meter: &Arc<Meter>) -> anyhow::Result<()> {
        for ((role, owner), mailbox) in Role::ALL.into_iter().zip(owners).zip(self.0) {
            let pool = match role {
                Role::Learner | Role::Counter => Some(pool(role, threads)?),
                _ => None,
            };
            let meter = meter.clone();
            let host =
                Host { role, owner, pool, meter, charged: 0.0, alarm: None, release: None, is_about_to_work: false };
            Arbiter::new().spawn_fn(move || _ = Context::with_receiver(mailbox).run(host));
        }
        Ok(())
    }
}

fn pool(role: Role, threads: usize) -> anyhow::Result<ThreadPool> {
    let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(move |_| stage(role).into());
    Ok(builder.start_handler(|_| Priority::Background.adopt()).build()?)
}

/// What its CPU time is reported as.
fn stage(role: Role) -> &'static str {
    match role {
        Role::Dispatcher | Role::Writer | Role::Scrubber => "store",
        Role::Membership | Role::Registrar | Role::Repairer => "repair",
        Role::Learner => "learn",
        Role::Counter => "count",
        Role::Fitter => "fit",
        Role::Teller => "events",
    }
}

struct Host {
    role: Role,
    owner: Box<dyn Hosted>,
    pool: Option<ThreadPool>,
    meter: Arc<Meter>,
    /// The CPU seconds of its threads that the meter has.
    charged: f64,
    /// The uptime for which a timer is set.
    alarm: Option<(Duration, SpawnHandle)>,
    release: Option<SpawnHandle>,
    is_about_to_work: bool,
}

impl Host {
    fn plan(&mut self, context: &mut Context<Self>) {
        if self.is_about_to_work {
            return;
        }
        let _vital = Vital;
        self.owner.take_mail();
        let now = uptime();
        let due = self.owner.due().min(now + LONGEST_SLEEP);
        if due <= now {
            self.is_about_to_work = true;
            context.spawn(fut::ready(()).map(|(), host: &mut Self, context| host.work(context)));
        } else if self.alarm.is_none_or(|(set_for, _)| due < set_for) {
            let timer = context.run_later(due - now, |host, context| {
                host.alarm = None;
                host.plan(context);
            });
            if let Some((_, later)) = self.alarm.replace((due, timer)) {
                context.cancel_future(later);
            }
        }
    }

    fn release_memory_at_rest(&mut self, context: &mut Context<Self>) {
        let timer = context.run_later(REST, |host, _| {
            host.pool.iter().for_each(|pool| _ = pool.broadcast(|_| memory::release()));
            memory::release();
        });
        if let Some(earlier) = self.release.replace(timer) {
            context.cancel_future(earlier);
        }
    }

    fn work(&mut self, context: &mut Context<Self>) {
        let _vital = Vital;
        // All that has come meanwhile is done in one go.
        self.owner.take_mail();
        let mut seconds = 0.0;
        match &self.pool {
            Some(pool) => {
                pool.install(|| self.owner.work());
                seconds += pool.broadcast(|_| thread_seconds()).iter().sum::<f64>();
            }
            None => self.owner.work(),
        }
        seconds += thread_seconds();
        self.meter.charge(stage(self.role), seconds - self.charged);
        if seconds - self.charged > REAL_WORK {
            self.release_memory_at_rest(context);
        }
        self.charged = seconds;
        self.is_about_to_work = false;
        self.plan(context);
    }
}

impl Actor for Host {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Self::Context) {
        match self.role {
            Role::Membership | Role::Registrar => {}
            Role::Dispatcher | Role::Writer | Role::Teller => Priority::Bulk.adopt(),
            _ => Priority::Background.adopt(),
        }
        self.plan(context);
    }
}

impl Handler<Wake> for Host {
    type Result = ();

    fn handle(&mut self, _: Wake, context: &mut Self::Context) {
        self.plan(context);
    }
}
