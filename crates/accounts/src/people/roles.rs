//! Stores centre-wide roles, and says in words what has changed.

use purser_domain::{Role, UserId};
use purser_platform::Result;
use purser_platform::checks::Checks;
use purser_platform::messages::{Message, acts};
use purser_platform::portal::Tx;

use super::Person;

/// Someone's staff roles. Being a cluster's scheduler is none of them.
pub struct Staff {
    pub roles: Vec<Role>,
    pub funder: Option<String>,
}

impl Staff {
    /// Returns the person's roles after a change. Only an auditor keeps a funder.
    pub fn changed(person: &Person, roles: Option<&[Role]>, funder: Option<&str>) -> Self {
        let kept =
            || person.roles.iter().copied().filter(|role| *role != Role::Scheduler).collect();
        let mut roles: Vec<Role> = roles.map_or_else(kept, Vec::from);
        roles.sort();
        roles.dedup();
        let kept = person.funder.as_deref().filter(|_| roles.contains(&Role::Auditor));
        let funder = funder.or(kept).map(str::trim).filter(|name| !name.is_empty());
        Self { funder: funder.map(str::to_owned), roles }
    }

    pub fn check(&self, checks: &mut Checks) {
        checks.that(
            !self.roles.contains(&Role::Scheduler),
            "roles",
            "Choose among the staff roles",
        );
        if let Some(funder) = &self.funder {
            let remedy = "Only someone whose one role is auditor can be limited to a funder. \
                Remove the funder, or change the roles";
            checks.text("funder", funder).that(self.roles == [Role::Auditor], "funder", remedy);
        }
    }

    pub async fn store(&self, tx: &mut Tx, person: &Person) -> Result<Vec<Message>> {
        let roles: Vec<&str> = self.roles.iter().map(|role| role.as_str()).collect();
        // A funder takes the spelling that its projects have.
        let funder = sqlx::query_scalar!(
            "with removed as (
                delete from user_roles where user_id = $1 and role <> 'scheduler' and role <> all($2))
            insert into user_roles (user_id, role, funder)
            select $1, unnest($2::text[]), coalesce((
                select funder from projects where lower(funder) = lower($3)
                order by funder = $3 desc limit 1), $3)
            on conflict (user_id, role) do update set funder = excluded.funder returning funder",
            person.id.0,
            &roles as _,
            self.funder
        );
        let funder = funder.fetch_all(&mut **tx).await?.pop().flatten();

        let name = &person.name;
        let given = self.roles.iter().filter(|role| !person.roles.contains(role));
        let taken = person
            .roles
            .iter()
            .filter(|role| **role != Role::Scheduler && !self.roles.contains(role));
        let mut actions: Vec<Message> = given.map(|role| acts::role_given(name, role)).collect();
        actions.extend(taken.map(|role| acts::role_taken(role, name)));
        if funder != person.funder && self.roles.contains(&Role::Auditor) {
            actions.push(funder.map_or(acts::auditor_of_all(name), |funder| {
                acts::auditor_of_funder(name, funder)
            }));
        }
        Ok(actions)
    }
}

pub async fn make_admin(tx: &mut Tx, user: UserId, name: &str) -> Result<Message> {
    let promote = sqlx::query!(
        "with limited as (delete from user_roles where user_id = $1 and funder is not null)
        insert into user_roles (user_id, role) values ($1, 'admin') on conflict do nothing",
        user.0
    );
    promote.execute(&mut **tx).await?;
    Ok(acts::role_given(name, Role::Admin))
}
