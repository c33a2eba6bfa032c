use purser_desk::queue;
use purser_domain::snapshot::{Association, Snapshot};
use purser_ledger::clusters::snapshots;
use purser_ledger::ledger::credit;
use purser_ledger::ledger::credit::Movement;
use purser_office::privacy::pseudonyms::{Outcome, Pseudonymising, pseudonymise};

use super::*;
use crate::import::Importing;

const HISTORY: &str = "JobIDRaw|JobName|User|Account|Partition|State|Submit|Start|End|ElapsedRaw|AllocTRES
7|thesis|ada|astro|cpu|COMPLETED|2030-03-01T00:00:00|2030-03-01T00:00:00|2030-03-01T01:00:00|3600|billing=2,cpu=2
8|draft|ada|astro|cpu|PENDING|2030-03-01T00:00:00|Unknown|Unknown|0|
";

trait Renaming {
    async fn pseudonymise(&self, name: &str, request: Value) -> Result<Outcome>;
    async fn slurm_lists(&self, users: &[&str]);
}

impl Renaming for Centre {
    async fn pseudonymise(&self, name: &str, request: Value) -> Result<Outcome> {
        let request: Pseudonymising = from_value(request).unwrap();
        pseudonymise(&self.portal, &self.admin, name, &request).await
    }

    async fn slurm_lists(&self, users: &[&str]) {
        let association = |user: &&str| Association {
            account: "astro".to_owned(),
            user: Some(user.to_string()),
            ..Association::default()
        };
        let associations = Some(users.iter().map(association).collect());
        let snapshot =
            Snapshot { taken_at: self.portal.now(), associations, ..Snapshot::default() };
        snapshots::record(&self.portal, &self.admin, CLUSTER, snapshot).await.unwrap();
    }
}

#[sqlx::test(migrations = false)]
async fn it_waits_until_they_have_left_and_history_does_not_bring_the_name_back(db: PgPool) {
    let centre = Centre::new(db).await;
    let allocation = centre.allocate("astro", 1000).await;
    centre.import(HISTORY).await;
    centre.slurm_lists(&["ada"]).await;
    centre.tell(job(9, 1).hold(60)).await;
    let confirmed = || json!({ "confirm": "ada" });
    assert_eq!(centre.pseudonymise("ada", json!({})).await.unwrap().obstacles.len(), 3);
    assert_eq!(code(centre.pseudonymise("ada", confirmed()).await), "still_active");

    centre.set_clock(day(101));
    centre.tell(job(9, 1).completed(600)).await;
    centre.slurm_lists(&[]).await;
    centre.describe("ada", json!({ "retired": true })).await;
    assert_eq!(
        code(centre.pseudonymise("ada", json!({ "confirm": "bob" })).await),
        "invalid_field"
    );
    let pseudonym = centre.pseudonymise("ada", confirmed()).await.unwrap().pseudonym;
    assert_eq!(
        code(centre.pseudonymise(&pseudonym, json!({ "confirm": pseudonym })).await),
        "still_active"
    );

    assert_eq!(centre.import(HISTORY).await.unchanged, 1);
    centre.tell(job(9, 1).completed(600)).await;
    centre.tell(job(10, 1).completed(60)).await;
    let everything = "select concat((select json_agg(name) from users),
        (select json_agg(name) from runs), (select json_agg(content) from snapshots))";
    let everything = centre.texts(everything).await.concat();
    for word in ["\"ada\"", "thesis", "draft"] {
        assert!(!everything.contains(word), "{everything}");
    }
    assert_eq!(centre.figures(allocation).await, [1000, 0, 131]);

    // The centre has given the name to someone else.
    centre.set_clock(day(103));
    centre.tell(Job { start: day(102), ..job(11, 5) }.completed(60)).await;
    centre.import(HISTORY).await;
    assert_eq!(
        centre.usage_by_user("astro").await,
        [("ada".to_owned(), 5), (pseudonym, 131)].into()
    );
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn texts_lose_each_name_that_they_had_and_keep_everyone_elses(db: PgPool) {
    let centre = Centre::new(db).await;
    let allocation = centre.allocate("ada", 1000).await;
    let (ada, other) = (centre.person("ada", &[]).await, centre.person("ada-b", &[]).await);
    centre.describe("ada", json!({ "full_name": "Augusta Byron", "email": "ab@old.test" })).await;
    centre.describe("ada", json!({ "full_name": "Augusta King", "email": "a+k@new.test" })).await;
    centre.ticket_of(&ada, "My own words").await;
    let words = "Augusta Byron (AB@old.test, a+k@new.test) broke /home/ada/x for ada-b in Canada";
    let theirs = centre.ticket_of(&other, words).await;
    let grant = Movement { reason: "Asked by\nAda".to_owned(), ..movement(5) };
    credit::grant(&centre.portal, &centre.admin, allocation, &grant).await.unwrap();
    centre.describe("ada", json!({ "retired": true })).await;

    let preview = centre.pseudonymise("ada", json!({})).await.unwrap();
    assert_eq!(
        (preview.done, preview.deleted_tickets, centre.count("tickets").await),
        (false, 1, 2)
    );
    let all = Vec::from_iter(preview.passages.iter().map(|passage| &passage.id));
    let Outcome { pseudonym: p, mentions, .. } =
        centre.pseudonymise("ada", json!({ "confirm": "ada", "rewrite": all })).await.unwrap();
    let kept: Vec<_> =
        mentions.iter().filter(|mention| !mention.replaced).map(|mention| &mention.place).collect();
    assert_eq!(kept, ["projects.name"]);
    assert_eq!(
        centre.texts("select body from ticket_messages where not is_event").await,
        [format!(
            "{p} ({p}@removed.invalid, {p}@removed.invalid) broke /home/{p}/x for ada-b in Canada"
        )]
    );
    assert_eq!(
        centre.texts("select reason from entries where amount = 5").await,
        [format!("Asked by\n{p}")]
    );
    let journal = centre.messages("select action from journal").await.join("\n");
    assert!(
        journal.contains("Created the user ada-b") && !journal.contains("Augusta"),
        "{journal}"
    );
    for (words, found) in [("Byron", vec![]), ("ab@old.test", vec![]), ("Canada", vec![theirs])] {
        let filter = from_value(json!({ "q": words })).unwrap();
        let page = queue::list(&centre.portal, &other, &filter, &Default::default()).await.unwrap();
        assert_eq!(Vec::from_iter(page.items.iter().map(|ticket| ticket.id)), found, "{words}");
    }
    assert_eq!(centre.count("ticket_files").await, 1);
    assert_eq!(centre.figures(allocation).await, [1005, 0, 0]);

    for change in
        ["update entries set amount = 6", "update journal set actor_id = 1", "delete from entries"]
    {
        let sql = sqlx::AssertSqlSafe(format!("set local purser.pseudonymising = on; {change}"));
        let error = sqlx::raw_sql(sql).execute(&centre.db).await.unwrap_err();
        assert!(error.to_string().contains("only grows"), "{error}");
    }
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_name_that_is_an_ordinary_word_stays_in_sentences(db: PgPool) {
    let centre = Centre::new(db).await;
    let bob = centre.person("bob", &[]).await;
    centre.ticket_of(&bob, "Is the queue open?").await;
    centre.person("open", &[]).await;
    centre.describe("open", json!({ "retired": true })).await;
    centre.pseudonymise("open", json!({ "confirm": "open", "ordinary_word": true })).await.unwrap();
    let ticket = "select state || ': ' || body from tickets, ticket_messages where not is_event";
    assert_eq!(centre.texts(ticket).await, ["open: Is the queue open?"]);
    assert!(!centre.messages("select action from journal").await.concat().contains("open"));
    centre.finish().await;
}

#[sqlx::test(migrations = false)]
async fn other_peoples_sentences_change_only_where_the_admin_has_chosen(db: PgPool) {
    let centre = Centre::new(db).await;
    let (bob, will) =
        (centre.person("bob", &[]).await, centre.person("will", &[Role::Helpdesk]).await);
    let ticket = centre.ticket_of(&bob, "The job will fail. Can Will look at it?").await;
    centre.answer(&will, ticket, json!({ "body": "See /home/will" })).await;
    purser_accounts::tokens::create(&centre.portal, &bob, "bob", "what will run").await.unwrap();
    centre.describe("will", json!({ "retired": true })).await;

    let passages = centre.pseudonymise("will", json!({})).await.unwrap().passages;
    let question = passages.iter().find(|passage| passage.before == "Can ").unwrap();
    assert_eq!((&*question.name, &*question.after), ("Will", " look at it?"));
    let request = json!({ "confirm": "will", "rewrite": [question.id] });
    let p = centre.pseudonymise("will", request).await.unwrap().pseudonym;
    assert_eq!(
        centre.texts("select body from ticket_messages where not is_event order by id").await,
        [format!("The job will fail. Can {p} look at it?"), format!("See /home/{p}")]
    );
    let told = centre.messages("select body from notices").await;
    assert_eq!(told.iter().filter(|body| body.starts_with(&format!("{p} wrote:"))).count(), 1);
    let journal = centre.messages("select action from journal where action::text ~ 'will'").await;
    assert_eq!(journal, ["Created the token “what will run” of bob"]);
    centre.finish().await;
}
