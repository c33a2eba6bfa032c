use purser_sheet::people::read;

fn people(list: &str) -> Vec<String> {
    let people = read(list).unwrap().into_iter();
    people
        .map(|person| {
            [person.user, person.email, person.full_name].map(Option::unwrap_or_default).join("|")
        })
        .collect()
}

#[test]
fn names_are_read_however_they_are_separated() {
    for list in [
        "ada\nben\n",
        "ada, ben",
        "ada ben",
        "\u{feff}ada\r\n\r\nben\r\n",
        "1. ada\n2. ben",
        "Username\nada\nben",
        "Student,SIS Login ID\n  Points Possible,\n,ada\n,ben",
    ] {
        assert_eq!(people(list), ["ada||", "ben||"], "{list:?}");
    }
}

#[test]
fn a_spreadsheets_rows_are_read_with_or_without_their_header() {
    let expected = ["ada|ada@example.org|Ada Alpaca", "ben|b@example.org|Ben van Bison"];
    for list in [
        "Ada Alpaca\tada\tAda@Example.org\nBen van Bison\tben\tb@example.org",
        "1001,ada,ada@example.org,Ada Alpaca\n1002,ben,b@example.org,Ben van Bison",
        "Autumn term\nSurname;First name;Login ID;E-mail;Group\nAlpaca;Ada;ada;ada@example.org;a1\nvan Bison;Ben;ben;b@example.org;a2",
    ] {
        assert_eq!(people(list), expected, "{list:?}");
    }
}

#[test]
fn a_mails_recipients_are_read() {
    let expected = ["|ada@example.org|Ada Alpaca", "|b@example.org|Ben van Bison"];
    assert_eq!(people("Ada Alpaca <ada@example.org>, Ben van Bison <b@example.org>"), expected);
    assert_eq!(people("Ada Alpaca <ada@example.org>; Ben van Bison <b@example.org>;"), expected);
}

#[test]
fn a_line_without_a_user_name_or_a_whole_address_is_named() {
    for line in ["Ben van Bison", "ben bison", "Ben", "ben@example", "ben@@example.org", "a=b"] {
        let error = read(&format!("ada\n{line}")).unwrap_err();
        assert!(error.contains(&format!("line 2 (\"{line}\")")), "{error}");
    }
    assert!(read(" \n").unwrap_err().starts_with("Enter user names"));
}

#[test]
fn an_address_may_be_added_below_a_table_but_a_bare_name_is_asked_about() {
    let table = "Name\tEmail\nAda Alpaca\tada@example.org\n";
    assert_eq!(people(&format!("{table}Ben Bison <b@example.org>"))[1], "|b@example.org|Ben Bison");
    assert!(read(&format!("{table}ben")).unwrap_err().ends_with("the header names for it"));
}
