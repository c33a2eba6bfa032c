//! A month at the help desk: answered questions, a backlog, and an incident this morning.

use std::collections::BTreeSet;

use anyhow::Result;
use chrono::Duration;
use purser_domain::ticket::{NewTicket, TicketDetails, TicketState};
use purser_domain::why::Cause;
use purser_service::paging::{MAX_SIZE, Paging};
use purser_service::queries::{jobs, refusals};
use purser_service::tickets::articles::{self, ArticleText};
use purser_service::tickets::canned::{self, NewCannedReply};
use purser_service::tickets::conversation::{self, NewMessage};
use purser_service::tickets::hours::DeskSettings;
use purser_service::tickets::{inbound, open, settings as desk_settings};
use purser_service::{Actor, Portal};

use super::cast::{HELPDESK, MANAGER, MEMBER};

/// Its subject, its error text, and the desk's answer.
type Question = (&'static str, &'static str, &'static str);

const MEMORY: Question = (
    "My job is killed after a few minutes",
    "slurmstepd: error: Detected 1 oom_kill event in StepId=4711.batch. Some of the step tasks have been OOM Killed.",
    "It needs more memory than it asked for. Ask for a fifth more than the peak on the job's page:\n\n```\n#SBATCH --mem=48G\n```\n\nAbove 256 GiB a node, use the partition `large-mem`.",
);
const MODULE: Question = (
    "The netcdf module is gone",
    "Lmod has detected the following error: The following module(s) are unknown: \"netcdf/4.7\"",
    "Modules appear once their compiler is loaded. `module spider netcdf` lists the versions, and what each needs first.",
);
const TIME: Question = (
    "A long simulation never finishes",
    "slurmstepd: error: *** JOB 4712 ON n012 CANCELLED AT 2030-01-07T10:00:00 DUE TO TIME LIMIT ***",
    "The longest time limit is 48 hours. Write a checkpoint every few hours, and chain the parts:\n\n```\nsbatch --dependency=afterany:JOBID part.sh\n```",
);
const QUOTA: Question = (
    "Cannot write my results",
    "cp: error writing 'out/field.nc': Disk quota exceeded",
    "Your home folder is full. Results belong in the project's storage, which has room.",
);
const NODE: Question = (
    "Job died with a node failure",
    "slurmstepd: error: *** JOB 4713 ON n031 CANCELLED AT 2030-01-07T08:00:00 DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***",
    "",
);

/// Safe to repeat: each message has a retry key.
pub async fn seed(portal: &Portal) -> Result<()> {
    let robin = &super::actor(portal, HELPDESK).await?;
    let badger = &super::actor(portal, MANAGER).await?;
    let settings = DeskSettings { address: Some("help@example.org".into()), ..Default::default() };
    desk_settings::set(portal, &Actor::system(), &settings).await?;
    write_library(portal, robin).await?;
    let ago = |minutes: i64| portal.at(portal.now() - Duration::minutes(minutes));

    let filter = jobs::Filter { partition: Some("standard".into()), ..Default::default() };
    let recent = jobs::list(portal, robin, &filter, &Paging::first(MAX_SIZE)).await?.items;
    let is_researcher = |user: &&str| *user != MEMBER && user.chars().all(char::is_alphabetic);
    let users = BTreeSet::from_iter(recent.iter().map(|job| &*job.user).filter(is_researcher));
    let users = Vec::from_iter(users);
    let asker = |number: usize| users[number % users.len()];

    let usual = [MEMORY, MODULE, TIME, MEMORY, QUOTA];
    for number in 0..22 {
        let (question, asked) = (usual[number % 5], (29 * 24 - number as i64 * 29) * 60);
        let id = ask(&ago(asked), asker(number % 7), question, format!("past-{number}")).await?;
        let state = if number < 20 { TicketState::Resolved } else { TicketState::Waiting };
        let reply = NewMessage { state: Some(state), ..message(question.2) };
        let answered = ago(asked - 240 - number as i64 * 397 % 1500);
        conversation::reply(&answered, if number % 4 == 0 { badger } else { robin }, id, &reply)
            .await?;
    }

    ask(&ago(6 * 24 * 60), asker(7), QUOTA, "late".into()).await?;
    let own = ask(&ago(2 * 24 * 60), MEMBER, MEMORY, "own".into()).await?;
    let note = message("The input grew last week. If 48 GiB fails too, offer a refund.");
    conversation::reply(&ago(1500), robin, own, &NewMessage { internal: true, ..note }).await?;
    conversation::reply(&ago(1490), robin, own, &message(MEMORY.2)).await?;
    ask_about_a_refusal(&ago(200)).await?;
    let mail = "From: visitor@example.org\nSubject: An account for a summer student\n\
        Message-ID: <demo@example.org>\n\nHello,\n\nhow does a student get an account for July?\n";
    inbound::receive(&ago(150), robin, mail.as_bytes(), None).await?;
    for (user, minutes) in [(asker(8), 70), (asker(9), 45), (asker(10), 20)] {
        ask(&ago(minutes), user, NODE, "incident".into()).await?;
    }
    Ok(())
}

fn message(body: &str) -> NewMessage {
    NewMessage { body: body.to_owned(), retry_key: Some("demo".to_owned()), ..Default::default() }
}

async fn ask(portal: &Portal, user: &str, question: Question, key: String) -> Result<i64> {
    let details = TicketDetails {
        error: Some(question.1.to_owned()),
        worked: Some("Yes, until last week".to_owned()),
        production: (question == NODE).then_some(true),
        ..Default::default()
    };
    let (subject, body) =
        (question.0.to_owned(), "This is the end of my log. What should I change?".to_owned());
    let new = NewTicket { subject, body, details, retry_key: Some(key), ..Default::default() };
    Ok(open::open(portal, &super::actor(portal, user).await?, &new).await?)
}

async fn ask_about_a_refusal(portal: &Portal) -> Result<()> {
    let filter = refusals::Filter { project: Some("catalysis".into()), ..Default::default() };
    for refusal in refusals::list(portal, &Actor::system(), &filter, &Paging::first(1)).await?.items
    {
        let deadline = Some(portal.now().date_naive() + Duration::days(1));
        let new = NewTicket {
            subject: "Refused, and the paper is due tomorrow".to_owned(),
            body: "We need one more run for the reviewers. Can anything be done today?".to_owned(),
            details: TicketDetails {
                production: Some(true),
                people: Some(3),
                deadline,
                ..Default::default()
            },
            refusal: Some(refusal.id),
            shared: true,
            retry_key: Some("refusal".to_owned()),
            ..Default::default()
        };
        open::open(portal, &super::actor(portal, &refusal.user).await?, &new).await?;
    }
    Ok(())
}

async fn write_library(portal: &Portal, robin: &Actor) -> Result<()> {
    for (title, body) in [
        (
            "Ask for the script",
            "Hello {name},\n\ncould you attach the job script and the whole log?\n\n{me}",
        ),
        (
            "Refunded",
            "Hello {name},\n\nthe fault was ours, so the job is refunded. Please submit it again.\n\n{me}",
        ),
    ] {
        canned::save(portal, robin, &NewCannedReply { title: title.into(), body: body.into() })
            .await?;
    }
    let written =
        articles::list(portal, robin, &Default::default(), &Paging::default()).await?.items;
    for (title, question, cause) in [
        ("How much memory to ask for", MEMORY, Cause::OutOfMemory),
        ("Finding a module", MODULE, Cause::EnvironmentSetup),
        ("Running longer than the time limit", TIME, Cause::Timeout),
    ] {
        let id =
            written.iter().find(|article| article.text.title == title).map(|article| article.id);
        let text = ArticleText { title: title.into(), body: question.2.into(), cause: Some(cause) };
        articles::save(portal, robin, id, &text).await?;
    }
    Ok(())
}
