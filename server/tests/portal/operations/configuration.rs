use super::*;

#[test]
fn a_flag_outranks_a_variable_and_that_the_file_and_secrets_stay_hidden() {
    let mut machine = Machine::new();
    let file = "listen = '127.0.0.1:1'\npublic_url = 'https://file.test'\ndata = 'here'\n\
        [mail]\nsmtp = 'smtps://me:hunter2@localhost'\nfrom = 'file@example.org'\n\
        [database]\nurl_file = 'url'\n[munge]\nenabled = true\n";
    let file = machine.write("purser.toml", file);
    let url = machine.write("url", "postgres://purser:hunter2@localhost/none\n");
    machine.set("PURSER_LISTEN", "127.0.0.1:2");
    machine.set("PURSER_PUBLIC_URL", "https://variable.test");
    machine.set("PURSER_MUNGE", "");
    let checked = machine.run("check-config --listen 127.0.0.1:3");
    for line in [
        "listen = \"127.0.0.1:3\"  # --listen".to_owned(),
        "public_url = \"https://variable.test\"  # PURSER_PUBLIC_URL".to_owned(),
        format!("data = {:?}  # {}", file.with_file_name("here"), file.display()),
        format!("database.url = (read from {})", url.display()),
        "munge.enabled = \"\"  # PURSER_MUNGE".to_owned(),
    ] {
        assert!(checked.out.contains(&line), "{line} in {checked:?}");
    }
    assert_eq!((checked.status, &*checked.err, checked.out.contains("hunter2")), (0, "", false));

    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    assert!(machine.run("check-config").err.contains("every user can read mail.smtp"));
}

#[test]
fn every_mistake_is_named_before_anything_starts() {
    let mut machine = Machine::new();
    let file = "data = 'here'\nlisten = 8080\npublic_url = 'https://hpc.test/portal'\n\
        trusted_proxies = ['proxy']\n[log]\nlevel = 'verbose'\nlisten = ':1'\n\
        [mail]\nform = 'a@example.org'\nsmtp = 'smtp://localhost'\n[metrics]\nlisten = '0.0.0.0:1'\n\
        [secrets]\nkey_file = 'missing'\nold_key = 'hunter2'\n[tickets]\nkeep_days = 3\n\
        [oidc]\nissuer = 'http://id.test'\nclient_id = 'purser'\n";
    machine.write("purser.toml", file);
    machine.set("PURSER_STAFF_TOTP", "maybe");
    machine.set("DATABASE_URL", "mysql://me:hunter2@localhost");
    let complaint = machine.refuses("serve", "has 14 mistakes");
    for (key, remedy) in [
        ("listen in", "in quotes"),
        ("public_url in", "a host of its own"),
        ("trusted_proxies in", "\"proxy\""),
        ("log.level in", "warn, info"),
        ("log.listen in", "Did you mean listen?"),
        ("mail.form in", "Did you mean mail.from?"),
        ("mail.smtp in", "Give mail.from"),
        ("metrics.listen in", "Give metrics.token"),
        ("secrets.key_file in", "missing: No such file"),
        ("secrets.old_key in", "64 hexadecimal"),
        ("tickets.keep_days in", "30 days"),
        ("oidc.issuer in", "https"),
        ("PURSER_STAFF_TOTP:", "on or off"),
        ("DATABASE_URL:", "postgres://"),
    ] {
        let is_told = |line: &str| line.trim().starts_with(key) && line.contains(remedy);
        assert!(complaint.lines().any(is_told), "{key} in {complaint}");
    }
    assert!(!complaint.contains("hunter2") && !machine.folder.path().join("here").exists());

    machine.write("purser.toml", "[oidc]\nclient_secret = hunter2\n");
    assert!(!machine.refuses("audit", "purser.toml, line 2").contains("hunter2"));
    machine.refuses("audit --config absent.toml", "cannot read absent.toml");
}

#[test]
fn the_packaged_file_is_in_order_with_every_key_switched_on() {
    let machine = Machine::new();
    let example = include_str!("../../../../packaging/purser.toml");
    let lines = example
        .lines()
        .map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line));
    machine.write("purser.toml", &Vec::from_iter(lines).join("\n").replace("/etc/purser/", ""));
    for secret in ["secret.key", "secret.key.old", "metrics-token", "oidc-secret"] {
        machine.write(secret, &"a".repeat(64));
    }
    machine.write("database-url", "postgres:///purser?host=/run/postgresql");
    assert!(machine.prints("check-config").contains("tickets.keep_days = \"730\""));
}
