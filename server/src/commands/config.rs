//! `purser check-config` and `purser forget-secrets`.

use std::process::ExitCode;

use anyhow::Result;
use purser_domain::amount::counted;
use purser_service::Actor;
use purser_service::operations::reseal::{Lost, reseal};

use crate::config::{DataFolder, Flags, Serving};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct CheckConfig {
    #[command(flatten)]
    data: DataFolder,
    #[command(flatten)]
    flags: Flags,
}

impl CheckConfig {
    pub fn run(self) -> Result<ExitCode> {
        let sources = self.data.sources(&self.flags)?;
        Serving::read(&sources)?;
        sources.describe().for_each(say);
        say(match &sources.file {
            Some(file) => format!("{} is in order.", file.display()),
            None => "No file was read. The variables and flags are in order.".to_owned(),
        });
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub struct ForgetSecrets {
    #[command(flatten)]
    data: DataFolder,
}

impl ForgetSecrets {
    pub async fn run(self) -> Result<ExitCode> {
        let (database, keys) = (self.data.open_existing().await?, self.data.key_ring()?);
        let portal = database.portal().await?.with_vault(keys.present);
        match reseal(&portal, &Actor::system(), &keys.old, Lost::Forget).await? {
            0 => say("Every secret opens, so none was forgotten."),
            count => say(format!(
                "Forgot {}. People set up their authenticator apps anew, an identity provider needs \
                its client secret again, LDAP needs its password, webhooks must be added anew, and \
                answers to the help desk's earlier letters are not trusted.",
                counted(count, "secret")
            )),
        }
        Ok(ExitCode::SUCCESS)
    }
}
