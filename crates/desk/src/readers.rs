//! Lets the desk change a ticket's requester or remove one of its readers.

use purser_domain::UserId;
use purser_platform::checks::Checks;
use purser_platform::messages::history;
use purser_platform::{Actor, Result};

use crate::ticket::Ticket;
use crate::work::Work;

impl Work {
    pub async fn make_requester(
        &mut self,
        by: UserId,
        ticket: &mut Ticket,
        user: &Actor,
    ) -> Result<()> {
        if !ticket.askers.contains(&user.id) {
            let remedy = "It is a user's already. Choose one who asked it, or put others in copy";
            Checks::default().that(ticket.requester.is_none(), "requester", remedy).finish()?;
            ticket.askers.push(user.id);
            self.claim_mailed(ticket, user.id).await?;
        }
        if ticket.requester.replace(user.id) != Some(user.id) {
            self.tell(ticket, by, &history::filed(&user.name)).await?;
        }
        Ok(())
    }

    /// `name` is a user's, disabled or not, or the address of the ticket's guest.
    pub async fn remove_reader(
        &mut self,
        by: UserId,
        ticket: &mut Ticket,
        name: &str,
    ) -> Result<()> {
        let user = sqlx::query_scalar!(
            r#"select id as "id: UserId" from users where name = $1 and id = any($2)"#,
            name,
            &ticket.people() as _
        );
        let user = user.fetch_optional(&mut *self.tx).await?;
        let guest = ticket.address.take_if(|guest| user.is_none() && *guest == name.to_lowercase());
        ticket.askers.retain(|asker| Some(*asker) != user);
        ticket.copies.retain(|copy| Some(*copy) != user);
        ticket.settle_people();
        let (is_named, is_asked) = (
            user.is_some() || guest.is_some(),
            ticket.requester.is_some() || ticket.address.is_some(),
        );
        Checks::default()
            .that(is_named, "remove_reader", "Name someone who asked this ticket or is in copy")
            .that(is_asked, "remove_reader", "Nobody else asked this ticket, so they have to stay")
            .finish()?;
        self.tell(ticket, by, &history::reader_removed(name)).await.map(drop)
    }
}
