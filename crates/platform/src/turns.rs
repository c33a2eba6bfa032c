//! Queues heavy requests fairly. Each person runs one request at a time, so whoever sends many
//! delays only their own, and other people's requests run in between.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use purser_domain::UserId;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Actor, Error, Portal, Result, work_priority};

/// The most requests that one person may have in one queue. Each holds memory while it waits.
const MOST_REQUESTS: usize = 64;

struct Lines {
    questions: Line,
    campaigns: Line,
    pages: Line,
    mail: Line,
}

impl Default for Lines {
    fn default() -> Self {
        // Mail has no limit, because a mail server would treat a refusal as final.
        let mail = Line { most_requests: usize::MAX, ..Line::new(2) };
        Self { questions: Line::new(4), campaigns: Line::new(2), pages: Line::new(4), mail }
    }
}

/// Waits for a turn for an estimate, explanation or script check. These mostly take milliseconds.
pub async fn for_questions(portal: &Portal, actor: &Actor) -> Result<Turn> {
    portal.shared::<Lines>().questions.turn(actor).await
}

/// Waits for a turn to simulate a campaign, which takes a core for seconds.
pub async fn for_campaigns(portal: &Portal, actor: &Actor) -> Result<Turn> {
    portal.shared::<Lines>().campaigns.turn(actor).await
}

/// Waits for a turn to parse a mail that was sent to the help desk.
pub async fn for_mail(portal: &Portal, actor: &Actor) -> Result<Turn> {
    portal.shared::<Lines>().mail.turn(actor).await
}

/// Waits for a turn to render a page with users' Markdown. Take it before loading what the page
/// shows, so that waiting requests hold no memory.
pub async fn for_page(portal: &Portal, actor: &Actor) -> Result<Turn> {
    portal.shared::<Lines>().pages.turn(actor).await
}

struct Line {
    most_requests: usize,
    threads: Arc<Semaphore>,
    people: Mutex<HashMap<UserId, Weak<Semaphore>>>,
}

/// A person's right to run work. It lasts until the work ends, even if they disconnect.
pub struct Turn {
    threads: Arc<Semaphore>,
    own: Arc<OwnedSemaphorePermit>,
}

impl Line {
    fn new(threads: usize) -> Self {
        Self {
            most_requests: MOST_REQUESTS,
            threads: Arc::new(Semaphore::new(threads)),
            people: Mutex::default(),
        }
    }

    /// Waits for the actor's earlier requests. Whoever has a turn must not ask for a second.
    pub async fn turn(&self, actor: &Actor) -> Result<Turn> {
        let own = self.place_of(actor.id);
        if Arc::strong_count(&own) > self.most_requests {
            let message =
                format!("You have {MOST_REQUESTS} such requests under way. Wait for their answers");
            return Err(Error::Conflict { code: "too_many_at_once", field: None, message });
        }
        let own = own.acquire_owned().await.map_err(Error::internal)?;
        Ok(Turn { threads: self.threads.clone(), own: Arc::new(own) })
    }

    fn place_of(&self, person: UserId) -> Arc<Semaphore> {
        let mut people = self.people.lock().unwrap_or_else(PoisonError::into_inner);
        people.get(&person).and_then(Weak::upgrade).unwrap_or_else(|| {
            let place = Arc::new(Semaphore::new(1));
            people.retain(|_, other| other.strong_count() > 0);
            people.insert(person, Arc::downgrade(&place));
            place
        })
    }
}

impl Turn {
    /// Runs the work on a low-priority thread of its own, so that it cannot delay holds.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let thread = self.threads.clone().acquire_owned().await.map_err(Error::internal)?;
        let held = (thread, self.own.clone());
        work_priority::in_background("turn", move || (work(), held).0).await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::*;

    fn person(id: i32) -> Actor {
        let mut actor = Actor::system();
        actor.id = UserId(id);
        actor
    }

    #[tokio::test]
    async fn work_that_was_abandoned_holds_up_only_its_own_asker() {
        let (line, ada, bo) = (Line::new(2), person(1), person(2));
        let (finish, finished) = mpsc::channel::<()>();
        let turn = line.turn(&ada).await.unwrap();
        assert!(turn.run(move || finished.recv()).now_or_never().is_none());
        drop(turn);

        assert!(line.turn(&ada).now_or_never().is_none());
        let is_off_the_runtime = || tokio::runtime::Handle::try_current().is_err();
        assert!(line.turn(&bo).await.unwrap().run(is_off_the_runtime).await.unwrap());
        drop(finish);
        line.turn(&ada).await.unwrap();
    }

    #[tokio::test]
    async fn one_person_has_only_so_many_waiting() {
        let (line, ada) = (Line::new(2), person(1));
        let _first = line.turn(&ada).await.unwrap();
        let mut waiting = Vec::from_iter((1..MOST_REQUESTS).map(|_| line.turn(&ada).boxed()));
        assert!(waiting.iter_mut().all(|turn| turn.now_or_never().is_none()));
        assert_eq!(line.turn(&ada).await.err().map(|error| error.code()), Some("too_many_at_once"));
        line.turn(&person(2)).await.unwrap();
    }
}
