//! Every setting: its key in the file, its variable, and its flag if it has one.

use clap::{Arg, ArgAction, ArgMatches};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// Plain text, with the placeholder that `--help` shows for it.
    Text(&'static str),
    /// A path. In the configuration file, it is relative to that file.
    Path,
    /// Never printed. `KEY_file` and `VARIABLE_FILE` name a file that holds it.
    Secret,
    /// An array in the file, and with commas elsewhere.
    List,
    Number,
    /// Its flag takes no value.
    Switch,
    OnOff,
}

#[derive(Debug)]
pub struct Key {
    pub name: &'static str,
    pub variable: &'static str,
    pub shape: Shape,
    /// The setting's flag and its help text, if it has a flag.
    flag: &'static [(&'static str, &'static str)],
}

macro_rules! keys {
    ($($id:ident = $name:literal, $variable:literal, $shape:expr $(, $flag:literal: $help:literal)?;)+) => {
        $(pub const $id: &Key = {
            use Shape::*;
            &Key { name: $name, variable: $variable, shape: $shape, flag: &[$(($flag, $help))?] }
        };)+
        pub const ALL: &[&Key] = &[$($id),+];
    };
}

keys! {
    LISTEN = "listen", "PURSER_LISTEN", Text("ADDR"),
        "listen": "Address and port to listen on [default: 127.0.0.1:8080]";
    PUBLIC_URL = "public_url", "PURSER_PUBLIC_URL", Text("URL"),
        "public-url": "Address at which people reach the portal, for links and for the identity provider";
    TRUSTED_PROXIES = "trusted_proxies", "PURSER_TRUSTED_PROXIES", List,
        "trusted-proxies": "Addresses or networks whose X-Forwarded-For is believed";
    DATA = "data", "PURSER_DATA", Path;
    DATABASE_URL = "database.url", "DATABASE_URL", Secret;
    POSTGRES_BIN = "database.programs", "PURSER_POSTGRES_BIN", Path;
    SECRET_KEY = "secrets.key", "PURSER_SECRET_KEY", Secret;
    OLD_SECRET_KEY = "secrets.old_key", "PURSER_OLD_SECRET_KEY", Secret;
    LOG_LEVEL = "log.level", "PURSER_LOG", Text("FILTER");
    LOG_FORMAT = "log.format", "PURSER_LOG_FORMAT", Text("FORMAT");
    METRICS_LISTEN = "metrics.listen", "PURSER_METRICS_LISTEN", Text("ADDR"),
        "metrics-listen": "Another address and port, on which Prometheus finds /metrics";
    METRICS_TOKEN = "metrics.token", "PURSER_METRICS_TOKEN", Secret;
    SMTP = "mail.smtp", "PURSER_SMTP", Secret,
        "smtp": "Mail server: smtp://HOST, smtp://USER:PASSWORD@HOST?tls=required or smtps://…";
    MAIL_FROM = "mail.from", "PURSER_MAIL_FROM", Text("ADDRESS"),
        "mail-from": "Sender of the portal's mail, such as 'HPC portal <hpc@example.org>'";
    MUNGE = "munge.enabled", "PURSER_MUNGE", Switch,
        "munge": "Know users of the API by their MUNGE credentials too";
    MUNGE_SOCKET = "munge.socket", "PURSER_MUNGE_SOCKET", Path,
        "munge-socket": "The socket of the MUNGE daemon [default: the machine's own]";
    MUNGE_ROOT_IS_ADMIN = "munge.root_is_admin", "PURSER_MUNGE_ROOT_IS_ADMIN", Switch,
        "munge-root-is-admin": "Make root on any node that has the MUNGE key an admin";
    OIDC_ISSUER = "oidc.issuer", "PURSER_OIDC_ISSUER", Text("URL"),
        "oidc-issuer": "An OpenID Connect provider, such as https://cilogon.org. It replaces the one set under Admin";
    OIDC_CLIENT_ID = "oidc.client_id", "PURSER_OIDC_CLIENT_ID", Text("ID"),
        "oidc-client-id": "The portal's name at the provider";
    OIDC_CLIENT_SECRET = "oidc.client_secret", "PURSER_OIDC_CLIENT_SECRET", Secret,
        "oidc-client-secret": "Its secret. Prefer a file: other users can read a command line";
    OIDC_LABEL = "oidc.label", "PURSER_OIDC_LABEL", Text("TEXT"),
        "oidc-label": "Completes the button \"Sign in with …\" [default: your institution]";
    OIDC_SCOPES = "oidc.scopes", "PURSER_OIDC_SCOPES", Text("SCOPES"),
        "oidc-scopes": "What to ask for beside openid [default: profile email]";
    OIDC_CLAIM = "oidc.claim", "PURSER_OIDC_CLAIM", Text("CLAIM"),
        "oidc-claim": "The claim that holds the user's name on the cluster [default: preferred_username]";
    OIDC_SUFFIX = "oidc.suffix", "PURSER_OIDC_SUFFIX", Text("TEXT"),
        "oidc-suffix": "What that claim has to end in, such as @example.edu; it is no part of the name";
    OIDC_KNOWN_USERS_ONLY = "oidc.known_users_only", "PURSER_OIDC_KNOWN_USERS_ONLY", Switch,
        "oidc-known-users-only": "Refuse names that the portal has not met";
    LOCAL_SIGN_IN = "sign_in.local", "PURSER_LOCAL_SIGN_IN", OnOff,
        "local-sign-in": "Whether passwords work";
    STAFF_TOTP = "sign_in.staff_totp", "PURSER_STAFF_TOTP", OnOff,
        "staff-totp": "Whether staff who use a password need an authenticator app too";
    KEEP_TICKETS = "tickets.keep_days", "PURSER_TICKETS_KEEP_DAYS", Number;
}

/// The settings that were given on the command line: each one's key, flag and value.
#[derive(Clone, Default)]
pub struct Flags(pub(super) Vec<(&'static Key, &'static str, String)>);

fn flags() -> impl Iterator<Item = (&'static Key, &'static str, &'static str)> {
    ALL.iter().flat_map(|key| key.flag.iter().map(move |(flag, help)| (*key, *flag, *help)))
}

impl clap::Args for Flags {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(flags().map(|(key, flag, help)| {
            let help = format!("{help} [key: {}] [env: {}]", key.name, key.variable);
            let argument = Arg::new(flag).long(flag).help(help);
            match key.shape {
                Shape::Switch => argument.action(ArgAction::SetTrue),
                Shape::Text(name) => argument.value_name(name),
                Shape::Path => argument.value_name("PATH"),
                Shape::Secret => argument.value_name("VALUE"),
                Shape::List => argument.value_name("A,B"),
                Shape::Number => argument.value_name("N"),
                Shape::OnOff => argument.value_name("on|off"),
            }
        }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = flags().filter_map(|(key, flag, _)| {
            let value = match key.shape {
                Shape::Switch => matches.get_flag(flag).then(|| "true".to_owned()),
                _ => matches.get_one::<String>(flag).cloned(),
            };
            Some((key, flag, value?))
        });
        Ok(Self(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_and_the_example_have_every_key() {
        let manual = include_str!("../../../docs/reference/configuration.md");
        let example = include_str!("../../../packaging/purser.toml");
        for key in ALL {
            let row = manual.lines().find(|line| line.starts_with(&format!("| `{}`", key.name)));
            let flags = key.flag.iter().map(|flag| format!("`--{}`", flag.0));
            for word in flags.chain([format!("`{}`", key.variable)]) {
                assert!(row.is_some_and(|row| row.contains(&word)), "{}: {word}", key.name);
            }
            let (table, name) = key.name.split_once('.').unwrap_or(("", key.name));
            let part = example.split("\n[").enumerate().find(|(number, section)| {
                if table.is_empty() {
                    *number == 0
                } else {
                    section.starts_with(&format!("{table}]"))
                }
            });
            let sets = |line: &str| line.trim_start_matches('#').starts_with(name);
            assert!(part.is_some_and(|section| section.1.lines().any(sets)), "{}", key.name);
        }
    }
}
