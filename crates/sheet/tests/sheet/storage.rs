use purser_sheet::Conventions;
use purser_sheet::storage::{Sheet, read};

const GIB: i64 = 1 << 30;

fn sheet(text: &str) -> Sheet {
    read(text.as_bytes(), Conventions::default()).unwrap()
}

#[test]
fn a_reading_is_the_same_however_it_was_saved() {
    let clean = sheet(
        "project,file_system,day,used_gib,quota_gib,near_purge_gib\nastro,work,2030-01-31,1536,2048,\n",
    );
    let row = &clean.rows[0];
    assert_eq!(
        (row.used_bytes, row.quota_bytes, row.near_purge_bytes),
        (1536 * GIB, Some(2048 * GIB), None)
    );
    for text in [
        "\u{feff}Account;File system;Date;Used (TiB);Quota (TiB)\r\nAstro;work;31.01.2030;1,5;2\r\n\r\n",
        "fs\tgroup\tdate\tused\tlimit\nwork\tastro\t2030-01-31 03:15:00\t1.5T\t2 TiB\nTotal\t\t\t1.5T\n",
        "group,Filesystem,date,kbytes,quota,limit,purge\nastro,work,2030-01-31,1610612736,2147483648,9,none",
        "project,fs,day,Size,Used,quota\nastro,work,2030-01-31,9T,1.5T,2T",
        "project,filesystem,date,kbytes,quota_bytes\nastro,work,2030-01-31,1610612736,2199023255552",
    ] {
        assert_eq!(sheet(text).rows, clean.rows, "{text}");
    }
}

#[test]
fn a_terabyte_is_decimal() {
    assert_eq!(
        sheet("project,fs,day,used\nastro,work,2030-01-31,2 TB").rows[0].used_bytes,
        2_000_000_000_000
    );
}

#[test]
fn a_size_without_a_unit_is_never_guessed_and_the_other_rows_are_kept() {
    let read = sheet(
        "project,fs,day,used\nastro,work,2030-01-31,500\nbio,work,2030-01-31,5G\nchem,work,2030-01-31,-5G",
    );
    assert_eq!(read.rows.len(), 1);
    let problems: Vec<String> = read.problems.iter().map(ToString::to_string).collect();
    assert!(problems[0].starts_with("D2: \"500\" has no unit"), "{problems:?}");
    assert!(problems[1].starts_with("D4: \"-5G\" is not a size"), "{problems:?}");
}
