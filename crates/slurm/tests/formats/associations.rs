//! `sacctmgr`'s dumps and listings.

use purser_slurm::Cause;
use purser_slurm::sacctmgr::{self, Associations};

use crate::support::fixture;

fn associations(text: impl AsRef<[u8]>) -> Associations {
    sacctmgr::read(text.as_ref(), None).unwrap()
}

#[test]
fn fixed_width_and_parsable_listings_agree() {
    let parsable = associations(fixture("samples/sacctmgr-associations-parsable2.txt"));
    assert_eq!((parsable.accounts.len(), parsable.user_associations.len()), (8, 9));
    assert_eq!(parsable.accounts[6].grp_tres_mins["billing"], 0);
    assert_eq!(associations(fixture("samples/sacctmgr-associations.txt")), parsable);
}

#[test]
fn a_trees_indentation_gives_the_parents() {
    let tree =
        associations("Account|User|\nroot||\n science||\n  astro||\n   astro|ada|\n art||\n");
    let parents: Vec<_> = tree.accounts.iter().map(|account| account.parent.as_deref()).collect();
    assert_eq!(parents, [None, Some("root"), Some("science"), Some("root")]);
    assert_eq!(tree.user_associations[0].account, "astro");
}

#[test]
fn a_listing_without_a_header_takes_a_format() {
    let found = sacctmgr::read(&b"astro||\nastro|ada|\n"[..], Some("account,user%20")).unwrap();
    assert_eq!((found.user_associations.len(), found.bad_lines.len()), (1, 0));
}

#[test]
fn users_under_a_broken_parent_line_do_not_join_the_account_before() {
    let found = associations(
        "Parent - root\nAccount - 'a':Description='ada's: lab':GrpTRESMins=cpu=5:Fairshare=1\n\
         Parent - 'a\nUser - 'ada'\n",
    );
    assert_eq!(found.accounts[1].description.as_deref(), Some("ada's: lab"));
    assert_eq!((found.user_associations.len(), found.bad_lines.len()), (0, 2));
}

#[test]
fn unusable_files_are_refused() {
    let files = [
        ("   Account  User \n---------- ----- \nchemistry+       \n", Cause::TruncatedColumns),
        ("sacctmgr: error: Connection refused\n", Cause::ExportFailed),
        ("JobID|User|Account\n1|ada|astro\n", Cause::WrongFormat),
        ("Name|Priority\nnormal|0\n", Cause::NoHeader),
        ("", Cause::Empty),
    ];
    for (text, cause) in files {
        assert_eq!(sacctmgr::read(text.as_bytes(), None).unwrap_err().cause, cause);
    }
}

#[test]
fn stray_spaces_and_empty_rows_make_no_difference() {
    let plain = associations("Cluster|Account|User\nlab|astro|ada\n");
    assert_eq!(associations("Cluster |Account |User \nlab| astro|ada \n||\n"), plain);
}
