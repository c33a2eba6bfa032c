//! The PostgreSQL that `purser` runs for itself.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::binary::{FIXTURES, Server, purser};

#[test]
fn it_is_shared_survives_kills_and_stops_with_its_last_user() {
    // Closed to other users, with a space, and too deep for a socket's path.
    let scratch = tempfile::tempdir().unwrap();
    fs::set_permissions(&scratch, fs::Permissions::from_mode(0o700)).unwrap();
    let folder = scratch.path().join("my data").join("x".repeat(110));
    let (data, pid_file) = (folder.to_str().unwrap(), folder.join("postgres/data/postmaster.pid"));
    let audit = || purser(&["audit", "--data", data], b"");
    assert!(audit().err.contains("holds no portal"));

    let mut server = Server::start(&folder);
    let imported = purser(
        &[
            "import",
            "sacct",
            &format!("{FIXTURES}/cases/sc-06-requeue-duplicates.txt"),
            "--timezone=UTC",
            "--data",
            data,
        ],
        b"",
    );
    assert_eq!(imported.status, 0, "{imported:?}");
    assert!(server.is_healthy(), "the import must not stop the portal's database");
    assert_eq!(fs::metadata(folder.join("postgres")).unwrap().permissions().mode() & 0o077, 0);

    let postgres = fs::read_to_string(&pid_file).unwrap().lines().next().unwrap().parse().unwrap();
    kill(Pid::from_raw(postgres), Signal::SIGKILL).unwrap();
    let is_back = || {
        fs::read_to_string(&pid_file).is_ok_and(|text| !text.starts_with(&format!("{postgres}\n")))
    };
    let recovered = (0..600).any(|_| {
        std::thread::sleep(Duration::from_millis(100));
        is_back() && server.is_healthy()
    });
    assert!(recovered, "the portal starts its database again");

    server.stop(Signal::SIGKILL);
    let mut server = Server::start(&folder);
    assert!(audit().out.contains("3 runs"));
    server.stop(Signal::SIGINT);
    assert!(!pid_file.exists());

    let demo = purser(&["demo", "--listen", "127.0.0.1:0", "--data", data], b"");
    assert!(demo.status == 1 && demo.err.contains("the demo did not create"), "{demo:?}");
    assert_eq!(audit().status, 0);
    assert!(!pid_file.exists());
}
