use purser_sheet::{Conventions, DecimalMark};

use crate::{assert_refused, rows, sheet_with};

fn file(amounts: &[&str]) -> String {
    let lines = amounts.iter().enumerate().map(|(n, amount)| format!("p{n},YEAR,\"{amount}\"\n"));
    format!("project,start,end,hours\n{}", lines.collect::<String>())
}

#[test]
fn clear_spellings_need_no_help() {
    for (minutes, spellings) in [
        (750, &["12.5", "12,5", "12,50", "+12.5", "1.25e1", "１２.５"][..]),
        (74_070, &["1,234.5", "1.234,5", "1 234,5", "1\u{202f}234.5", "1'234.50", "1234.500"]),
        (90_000_000, &["1,500,000", "1.500.000", "15,00,000", "1.5M", "1,5 Mio.", "1.50E+06"]),
        (3_000_000, &["50k", "50 kSU", "50000 h", "50000 core-hours", "50 000 CPUh", "5E+04"]),
        (8, &["0.125", "0,125", ".13"]),
        (60_000_000_000_001, &["1000000000000.01"]),
    ] {
        for spelling in spellings {
            assert_eq!(rows(&file(&[spelling]))[0].minutes, minutes, "{spelling}");
        }
    }
}

#[test]
fn another_cell_settles_the_decimal_mark() {
    for (other, minutes) in [("2,000,000", 90_000), ("7.5", 90_000), ("7,5", 90), ("2.000.000", 90)]
    {
        assert_eq!(rows(&file(&["1,500", other]))[0].minutes, minutes, "{other}");
    }
}

#[test]
fn without_evidence_both_readings_are_named() {
    assert_refused(&file(&["20", "1,500"]), "D3: \"1,500\" could be 1500 or 1.5. Add --decimal");
    assert_refused(&file(&["1.500", "2,5", "2.5"]), "D4 (\"2.5\") and D3 (\"2,5\")");
}

#[test]
fn the_option_settles_it_but_does_not_overrule_a_cell() {
    let comma = Conventions { decimal: Some(DecimalMark::Comma), ..Conventions::default() };
    let sheet = sheet_with(&file(&["1.500", "2.5"]), comma);
    assert_eq!((sheet.rows.len(), sheet.rows[0].minutes), (1, 90_000));
    assert!(sheet.problems[0].message.contains("does not fit --decimal comma"));
}

#[test]
fn doubtful_amounts_are_refused() {
    for (expected, spellings) in [
        ("looks rounded", &["1.23457E+11", "1,23E+06"][..]),
        ("minutes or in millions", &["90m"]),
        ("negative", &["-5", "(5)", "−5"]),
        ("missing or zero", &["", "0", "-"]),
        ("under a minute", &["0.0001", "1e-99"]),
        ("10^15", &["1e14", "9e99"]),
        ("disagrees", &["90 min"]),
        ("not an amount", &["1,2,3", "10 20", "5-10", "5 x 1000", "12:30", "50%", "500 €", "NaN"]),
        ("not an amount", &["500 GiB", "5 TB", "500 h/month", "#REF!", "about 5", "5000?"]),
    ] {
        spellings.iter().for_each(|spelling| assert_refused(&file(&[spelling]), expected));
    }
}

#[test]
fn a_number_split_by_its_own_comma_is_noticed() {
    assert_refused("project,start,end,hours\na,YEAR,1,500", "D2: This row has more cells");
    assert_refused("project,start,end,hours,\na,YEAR,1,500", "D2: This row has more cells");
    assert_refused("project,start,end,hours,notes\na,YEAR,7,\nb,YEAR,1,500,", "D3: This row");
}
