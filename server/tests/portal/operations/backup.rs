use super::*;
use crate::client::Site;

/// Every row of every table, and where each sequence stands.
const CONTENTS: &str = "select tablename, md5(query_to_xml(
        format('select t::text from public.%I t order by 1', tablename), false, false, '')::text)
    from pg_tables where schemaname = 'public' and tablename not in ('sessions', 'settings')
    union all select sequencename, last_value::text from pg_sequences order by 1";

fn contents(machine: &Machine) -> String {
    machine.write("contents.sql", CONTENTS);
    machine.prints("psql -- -XAt -v ON_ERROR_STOP=1 -f contents.sql")
}

#[sqlx::test(migrations = false)]
async fn a_centre_moves_to_the_private_postgres_and_back_without_loss(db: PgPool) {
    let (site, source) = (Site::today(db.clone()).await, Machine::on(&db));
    site.sign_in("admin").await;
    let original = contents(&source);
    assert!(original.contains("entries|") && original.contains("clusters_id_seq|2"), "{original}");
    let first = source.folder.path().join("first.dump");
    source.prints("backup first.dump");
    assert_eq!(fs::metadata(&first).unwrap().permissions().mode() & 0o077, 0);
    source.refuses("backup first.dump", "exists already");
    source.refuses("restore first.dump", "is not empty");

    let private = Machine::new();
    let whole = fs::read(&first).unwrap();
    fs::write(private.folder.path().join("cut.dump"), &whole[..whole.len() - 200]).unwrap();
    private.refuses("restore cut.dump --data data", "nothing was restored");
    let restored = private.prints(&format!("restore {} --data data", first.display()));
    assert!(
        restored.contains("2 allocations and 1 run") && restored.contains("agrees"),
        "{restored}"
    );
    let folder = private.folder.path().join("backups");
    fs::create_dir(&folder).unwrap();
    for name in ["purser-20200101T000000Z.dump", "purser-20210101T000000Z.dump", "purser-mine.dump"]
    {
        private.write(&format!("backups/{name}"), "");
    }
    private.write("backups/.unfinished-backup-killed", "half");
    let under_way = private.write("backups/.unfinished-backup-running", "half");
    let lock = fs::File::open(&under_way).unwrap();
    lock.lock().unwrap();
    private.prints("backup backups --keep 2 --data data");
    fs::remove_file(under_way).unwrap();
    let mut kept: Vec<_> =
        fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    kept.sort();
    assert!(kept.len() == 3 && kept[0].ends_with("purser-20210101T000000Z.dump"), "{kept:?}");

    // The site's own PostgreSQL, where the portal is no superuser and the extension is not its own.
    let role = new_role();
    execute(&db, format!("create role {role} login password 'p@ss'")).await;
    execute(&db, format!("create database {role} owner {role}")).await;
    let mut url = url_of(&db);
    url.set_path(&role);
    let moved = PgPool::connect(url.as_str()).await.unwrap();
    execute(&moved, "create extension btree_gist").await;
    url.set_username(&role).and(url.set_password(Some("p@ss"))).unwrap();
    let mut target = Machine::new();
    target.set("DATABASE_URL_FILE", target.write("url", url.as_str()).display());
    target.refuses("audit", "holds no portal");
    target.write("notes.txt", "no archive");
    target.refuses("restore notes.txt", "is no whole backup");
    target.prints(&format!("restore {}", kept[1].display()));
    assert_eq!(contents(&target), original);
    assert_eq!(target.prints("psql -- -XAt -c table\tpublic.sessions"), "");
    target.refuses(&format!("reporting-role {role}_reader"), "may not create roles");

    moved.close().await;
    execute(&db, format!("drop database {role} with (force)")).await;
    execute(&db, format!("drop role {role}")).await;
    site.finish().await;
}

#[sqlx::test(migrations = false)]
async fn a_newer_schema_is_refused_but_can_be_backed_up(db: PgPool) {
    let (site, machine) = (Site::today(db.clone()).await, Machine::on(&db));
    assert_eq!(site.send("GET", "/readyz", &[], "").await.status, 200);
    let later = "insert into _sqlx_migrations values (9999, 'later', now(), true, '', 0)";
    execute(&db, later).await;
    for (probe, status) in [("/livez", 200), ("/healthz", 200), ("/readyz", 503)] {
        assert_eq!(site.send("GET", probe, &[], "").await.status, status, "{probe}");
    }
    for command in ["serve --listen 127.0.0.1:0", "token admin"] {
        machine.refuses(command, "a newer Purser has given it migration 9999");
    }
    machine.prints("backup newer.dump");
    site.finish().await;
    execute(&db, "drop schema public, reporting cascade; create schema public").await;
    machine.refuses("restore newer.dump", "a newer Purser");
}

#[sqlx::test(migrations = false)]
async fn only_a_server_a_restore_or_migrate_changes_an_older_schema(db: PgPool) {
    sqlx::migrate!("../migrations").run_to(20, &db).await.unwrap();
    let machine = Machine::on(&db);
    for command in ["audit", "person export ada", "token ada --admin", "cluster token lab"] {
        machine.refuses(command, "run `purser migrate`");
    }
    machine.prints("backup older.dump");
    assert_eq!(
        machine.prints("psql -- -XAt -c select\tmax(version)\tfrom\tpublic._sqlx_migrations"),
        "20\n"
    );
    machine.prints("migrate");
    machine.prints("audit");
    Machine::new()
        .prints(&format!("restore {}/older.dump --data data", machine.folder.path().display()));
}
