//! Work that grows with what people wrote: rendering it, and parsing mail. It stays off the threads
//! that serve holds, and each person has one piece of it under way.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use purser_domain::UserId;
use tokio::sync::{OwnedMutexGuard, Semaphore};

use crate::{Actor, Error, Result, precedence};

type Queue = Arc<tokio::sync::Mutex<()>>;

static QUEUES: Mutex<BTreeMap<(UserId, &str), Queue>> = Mutex::new(BTreeMap::new());
static THREADS: Semaphore = Semaphore::const_new(4);

pub struct Turn {
    kind: &'static str,
    _own: OwnedMutexGuard<()>,
}

impl Turn {
    /// Waits for this person's earlier work of the same kind. Take it before loading the input, so
    /// that those who wait hold no memory.
    pub async fn take(actor: &Actor, kind: &'static str) -> Result<Self> {
        let queue =
            QUEUES.lock().map_err(Error::internal)?.entry((actor.id, kind)).or_default().clone();
        Ok(Self { kind, _own: queue.lock_owned().await })
    }

    /// The turn lasts as long as the work, even if its caller has gone.
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let thread = THREADS.acquire().await.map_err(Error::internal)?;
        precedence::in_background(self.kind, move || (work(), self, thread).0).await
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn work_leaves_the_runtime_and_holds_up_only_its_owner() {
        let (busy, other) = (Actor::system(), Actor::stranger());
        let (finish, finished) = std::sync::mpsc::channel::<()>();
        let turn = Turn::take(&busy, "test").await.unwrap();
        assert!(turn.run(move || finished.recv()).now_or_never().is_none());
        assert!(Turn::take(&busy, "test").now_or_never().is_none());
        let turn = Turn::take(&other, "test").await.unwrap();
        assert!(turn.run(|| tokio::runtime::Handle::try_current().is_err()).await.unwrap());
        drop(finish);
        Turn::take(&busy, "test").await.unwrap();
    }
}
