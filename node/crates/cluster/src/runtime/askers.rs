//! All who wait for an owner that may be stuck on the disk. When the disk stalls, they are refused in its place.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use protocol::Refusal;

use super::responder::Responder;

type Refuse = Box<dyn FnOnce(Refusal) + Send>;

#[derive(Default)]
struct Queue {
    last_number: u64,
    waiting: BTreeMap<u64, Refuse>,
}

#[derive(Default)]
pub(crate) struct Askers(Arc<Mutex<Queue>>);

impl Askers {
    /// Gives the responder for the owner. The asker hears its answer or a refusal, whichever comes first.
    pub fn enter<T: 'static>(&self, asker: Responder<T>) -> Responder<T> {
        let for_owner = Arc::new(Mutex::new(Some(asker)));
        let for_refusal = for_owner.clone();
        let refuse = move |refusal| {
            let asker = for_refusal.lock().take();
            asker.into_iter().for_each(|asker| asker.answer(Err(Refusal::clone(&refusal))));
        };
        let mut queue = self.0.lock();
        queue.last_number += 1;
        let number = queue.last_number;
        queue.waiting.insert(number, Box::new(refuse));
        let queue = self.0.clone();
        Responder::new(move |answer| {
            queue.lock().waiting.remove(&number);
            let asker = for_owner.lock().take();
            if let Some(asker) = asker {
                asker.answer(answer);
            }
        })
    }

    pub fn refuse_all(&self, refusal: &Refusal) {
        let waiting = std::mem::take(&mut self.0.lock().waiting);
        for refuse in waiting.into_values() {
            refuse(refusal.clone());
        }
    }
}
