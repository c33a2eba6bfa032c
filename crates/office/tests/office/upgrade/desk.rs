use purser_testing::*;
use sqlx::PgPool;

const AT_0020: &str = "
    insert into users (id, name, email, email_verified, retired) values
        (1, 'ada', 'Ada@example.org', true, false), (2, 'robin', null, false, false),
        (3, 'wren', null, false, true), (4, 'former-4', null, false, true);
    insert into user_roles (user_id, role) values (2, 'helpdesk'), (3, 'helpdesk');
    insert into former_names values (4, '', now());
    insert into tickets (subject, requester_id, address, askers, assignee_id, state, tags, created_at, updated_at)
    values ('Filed', 1, 'ada@home.test', '{1}', 2, 'open', '{a,spam}', now(), now()),
        ('Merged', null, 'kim@far.test', '{1}', 3, 'resolved', '{spam}', now(), now()),
        ('Plain', 1, null, '{1}', 1, 'open', '{}', now(), now());
    insert into ticket_messages (ticket_id, author_id, address, by_staff, by_mail, internal, is_event, body, created_at)
    select ticket, author, address, false, true, false, false, 'Hi', now() from (values
        (3, 2, null), (3, null, 'ada@example.org'), (1, null, 'ada@home.test'), (2, null, 'kim@far.test'),
        (3, 4, null), (3, null, 'former-4@removed.invalid')) m (ticket, author, address);
    insert into ticket_files (message_id, name, content, created_at)
    select id, 'log', 'text', now() from ticket_messages";

#[sqlx::test(migrations = false)]
async fn mailed_files_get_their_owners_and_tickets_lose_what_silenced_them(db: PgPool) {
    sqlx::migrate!("../../migrations").run_to(20, &db).await.unwrap();
    sqlx::raw_sql(AT_0020).execute(&db).await.unwrap();
    let pairs = "select word_pairs(to_tsvector('english', 'netcdf ran short of memory'))::text";
    let indexed: String = sqlx::query_scalar(pairs).fetch_one(&db).await.unwrap();
    let centre = Centre::empty(db).await;
    let rows = async |query: &'static str| -> Vec<String> {
        sqlx::query_scalar(query).fetch_all(&centre.db).await.unwrap()
    };
    let files = rows("select (message_id, owner_id)::text from ticket_files order by message_id");
    assert_eq!(files.await, ["(1,2)", "(2,1)", "(3,1)", "(4,)"]);
    let tickets = rows("select (requester_id, assignee_id, tags)::text from tickets order by id");
    assert_eq!(tickets.await, ["(1,2,{a})", "(1,,{spam})", "(1,,{})"]);
    assert_eq!(rows(pairs).await, [indexed]);
}
