//! What an identity provider says about someone, in any of the forms that providers give it.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::people::email;

#[derive(Clone, Debug, Deserialize)]
pub struct Claims(pub(crate) Map<String, Value>);

impl Claims {
    /// Returns a claim's single value. A provider in front of LDAP or SAML may send it as a list,
    /// and a list of several values gives `None`.
    fn single(&self, claim: &str) -> Option<&Value> {
        match self.0.get(claim)? {
            Value::Array(values) => values.first().filter(|_| values.len() == 1),
            value => Some(value),
        }
    }

    pub(crate) fn text(&self, claim: &str) -> Option<&str> {
        self.single(claim)?.as_str().filter(|text| !text.is_empty())
    }

    /// Some providers send their own number for the user as a number.
    pub(crate) fn subject(&self) -> Option<String> {
        match self.0.get("sub")? {
            Value::Number(number) if !number.is_f64() => Some(number.to_string()),
            value => value.as_str().filter(|text| !text.is_empty()).map(str::to_owned),
        }
    }

    pub(crate) fn address(&self) -> Option<&str> {
        self.text("email").filter(|address| email::is_address(address))
    }

    /// Returns the address only if the provider clearly says that it is verified.
    pub(crate) fn verified_address(&self) -> Option<&str> {
        let is_verified = match self.single("email_verified")? {
            Value::String(word) => word.eq_ignore_ascii_case("true") || word == "1",
            value => *value == true || *value == 1,
        };
        self.address().filter(|_| is_verified)
    }

    /// Fills in missing claims. `email_verified` is taken only from a source with the same address.
    pub(crate) fn complete_with(&mut self, mut more: Self) {
        self.0.retain(|_, value| !value.is_null() && *value != "");
        if !self.0.contains_key("email") {
            self.0.remove("email_verified");
        } else if self.address() != more.address() {
            more.0.remove("email_verified");
        }
        more.0.append(&mut self.0);
        *self = more;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn claims(value: &Value) -> Claims {
        serde_json::from_value(value.clone()).unwrap()
    }

    #[test]
    fn only_a_plain_yes_verifies_an_address() {
        let verifies = |word: &Value| {
            let claims = claims(&json!({ "email": "a@example.edu", "email_verified": word }));
            claims.verified_address().is_some()
        };
        for yes in json!([true, "true", "True", 1, "1", [true], ["TRUE"]]).as_array().unwrap() {
            assert!(verifies(yes), "{yes}");
        }
        for no in
            json!([false, "false", 0, "0", "", null, [], [true, false], {}]).as_array().unwrap()
        {
            assert!(!verifies(no), "{no}");
        }
    }

    #[test]
    fn a_list_counts_only_if_it_has_one_value() {
        let claims = claims(&json!({ "uid": ["ada"], "eppn": ["ada@a.edu", "root@a.edu"] }));
        assert_eq!((claims.text("uid"), claims.text("eppn")), (Some("ada"), None));
    }

    #[test]
    fn one_address_never_borrows_the_verification_of_another() {
        let verified = json!({ "email": "a@example.edu", "email_verified": true });
        let unverified = json!({ "email": "b@example.edu" });
        for (token, user_info, expected) in [
            (&unverified, &verified, None),
            (&json!({ "email_verified": true }), &unverified, None),
            (&json!({}), &verified, Some("a@example.edu")),
            (&json!({ "email": null }), &verified, Some("a@example.edu")),
            (&json!({ "email": "a@example.edu" }), &verified, Some("a@example.edu")),
            (&json!({ "email": "a@example.edu", "email_verified": false }), &verified, None),
            (&verified, &unverified, Some("a@example.edu")),
        ] {
            let mut merged = claims(token);
            merged.complete_with(claims(user_info));
            assert_eq!(merged.verified_address(), expected, "{token} and {user_info}");
        }
    }
}
