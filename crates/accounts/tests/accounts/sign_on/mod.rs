//! Identities, second factors, addresses, and what admins change.

mod administration;
mod audit_log;
mod device_login;
mod endings;
mod identities;
mod lock_outs;
mod mailed_links;
mod sealing;
mod second_factor;

use purser_accounts::people;
use purser_accounts::people::{Person, PersonChange};
use purser_accounts::sign_in::policy::Provider;
use purser_accounts::sign_in::{SignedIn, links, policy};
use purser_domain::Role;
use purser_office::staff;
use purser_platform::Result;
use purser_testing::*;

const PASSWORD: &str = "a long enough phrase";

fn provider() -> Provider {
    Provider {
        label: "Campus".to_owned(),
        issuer: "https://id.example.edu".to_owned(),
        client_id: "purser".to_owned(),
        scopes: policy::USUAL_SCOPES.to_owned(),
        claim: policy::USUAL_CLAIM.to_owned(),
        suffix: None,
        creates_users: true,
    }
}

trait SigningOn {
    async fn with_password(&self, name: &str, roles: &[Role]) -> SignedIn;
    async fn change_person(&self, name: &str, change: serde_json::Value) -> Result<()>;
    async fn record_of(&self, name: &str) -> Person;
    async fn who(&self, session: Result<SignedIn>) -> String;
}

impl SigningOn for Centre {
    async fn with_password(&self, name: &str, roles: &[Role]) -> SignedIn {
        self.person(name, roles).await;
        let link = links::for_user(&self.portal, &self.admin, name).await.unwrap();
        links::redeem(&self.portal, &link, "", PASSWORD).await.unwrap()
    }

    async fn change_person(&self, name: &str, change: serde_json::Value) -> Result<()> {
        let change: PersonChange = serde_json::from_value(change).unwrap();
        staff::change(&self.portal, &self.admin, name, &change).await
    }

    async fn record_of(&self, name: &str) -> Person {
        people::get(&self.portal, &self.admin, name).await.unwrap()
    }

    /// Who is signed in, or else the code of the error.
    async fn who(&self, session: Result<SignedIn>) -> String {
        let actor = async { session?.actor(&self.portal).await };
        actor.await.map_or_else(|error| error.code().to_owned(), |actor| actor.name)
    }
}
