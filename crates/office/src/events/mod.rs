//! Streams of server-sent events that say what has changed. An event has an id and no content.

mod audience;
mod feed;
mod stream;

pub use feed::{close, now};
pub use stream::{HEADERS, Interest, MOST_STREAMS, NAMES, open};

/// Makes a user's open streams prove again who they are, as after a sign-out.
pub fn question_streams_of(portal: &purser_platform::Portal, actor: &purser_platform::Actor) {
    use purser_platform::changes::{Change, Kind, announce};
    announce(portal, [Change::new(Kind::Access, actor.id.0)]);
}
