use purser_domain::why::{Cause, MAX_TEXT_BYTES, SiteRule};
use purser_explain::{Knowledge, TooLong, explain, in_brief};
use serde_json::Value;

/// Each one's cause and text.
pub fn cases() -> Vec<(String, String)> {
    let given = include_str!("../fixtures/cases.jsonl").lines().map(|line| {
        let case: Value = serde_json::from_str(line).unwrap();
        ["cause", "input"].map(|it| case[it].as_str().unwrap().to_owned()).into()
    });
    let variants = include_str!("../fixtures/variants.txt").split("=== ").skip(1).map(|case| {
        let (cause, text) = case.split_once('\n').unwrap();
        (cause.to_owned(), text.to_owned())
    });
    given.chain(variants).collect()
}

fn first_cause(text: &str) -> &'static str {
    let findings = explain(text, Knowledge::default()).unwrap().findings;
    findings.first().map_or("none", |it| it.cause.as_str())
}

fn assert_all_right(cases: impl Iterator<Item = (String, String)>) {
    let wrong =
        cases.map(|(cause, text)| (first_cause(&text), cause, text)).filter(|it| it.0 != it.1);
    let wrong: Vec<_> =
        wrong.map(|(found, cause, text)| format!("{found}, not {cause}: {text:?}")).collect();
    assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong.join("\n"));
}

/// A script would be another script in another letter case, or wrapped.
fn without_scripts() -> impl Iterator<Item = (String, String)> {
    cases()
        .into_iter()
        .take(46)
        .filter(|(_, text)| !text.contains("#SBATCH") && !text.contains("$ sbatch -"))
}

#[test]
fn the_first_finding_is_the_cause_and_harmless_text_raises_none() {
    assert_all_right(cases().into_iter());
}

#[test]
fn letter_case_does_not_matter() {
    assert_all_right(without_scripts().map(|(cause, text)| (cause, text.to_lowercase())));
    assert_all_right(without_scripts().map(|(cause, text)| (cause, text.to_uppercase())));
}

#[test]
fn a_message_may_be_wrapped_anywhere() {
    let messages =
        without_scripts().filter(|(_, text)| text.contains("error: ") && !text.contains("Limit"));
    assert_all_right(messages.flat_map(|(cause, text)| {
        [23, 40, 72].map(|width| {
            let letters: Vec<char> = text.chars().collect();
            (
                cause.clone(),
                letters.chunks(width).map(String::from_iter).collect::<Vec<_>>().join("\n"),
            )
        })
    }));
}

#[test]
fn a_paste_may_be_quoted_in_a_mail() {
    assert_all_right(cases().into_iter().take(46).map(|(cause, text)| {
        let quoted: String = text.lines().map(|line| format!("> {line}\r\n")).collect();
        (
            cause,
            format!("Dear help desk,\r\n\r\nthis is what I have:\r\n{quoted}\r\nThanks, Otter\r\n"),
        )
    }));
}

#[test]
fn every_limit_that_slurm_can_name_is_known() {
    let forms = [
        ("Grp{}", Cause::RunningLimit),
        ("Grp{}RunMinutes", Cause::RunningLimit),
        ("Grp{}Minutes", Cause::AllocationExhausted),
        ("Max{}PerJob", Cause::JobSizeLimit),
        ("Max{}PerNode", Cause::JobSizeLimit),
        ("Max{}MinutesPerJob", Cause::JobSizeLimit),
        ("Max{}PerUser", Cause::RunningLimit),
        ("Min{}", Cause::JobSizeLimit),
    ];
    for resource in [
        "Cpu", "CPU", "Mem", "Memory", "Node", "GRES", "Billing", "License", "Energy", "BB",
        "Unknown",
    ] {
        for (form, cause) in forms {
            for (owner, ending) in [("QOS", ""), ("Assoc", "Limit")] {
                let reason = format!("{owner}{}{ending}", form.replace("{}", resource));
                assert_eq!(
                    first_cause(&format!("7 cpu x ada PD 0:00 1 ({reason})")),
                    cause.as_str(),
                    "{reason}"
                );
            }
        }
        assert!(in_brief(&format!("Max{resource}PerAccount")).unwrap().contains("one account"));
    }
}

#[test]
fn a_mistake_replaces_its_symptom_and_keeps_it_as_evidence() {
    let text = "Hello,\n#!/bin/bash\n#SBATCH -A $X\n./run\nsbatch: error: Invalid account or account/partition combination specified";
    let findings = explain(text, Knowledge::default()).unwrap().findings;
    let [only] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!((only.cause, only.line), (Cause::UnexpandedVariable, Some(3)));
    assert_eq!(only.evidence.as_deref(), Some("#SBATCH -A $X"));
    assert!(only.facts[0].contains("Invalid account"));
}

#[test]
fn it_tells_an_unknown_cause_from_nothing_being_wrong() {
    let summary = |text| explain(text, Knowledge::default()).unwrap().summary.unwrap();
    assert!(summary("Submitted batch job 12").starts_with("Nothing"));
    assert!(summary("solver error 17: mesh is not convex").contains("unknown"));
}

#[test]
fn a_centre_adds_messages_and_advice() {
    let rule = |cause, phrase: Option<&str>, fix: &str| SiteRule {
        cause,
        phrase: phrase.map(Into::into),
        message: None,
        fix: fix.into(),
    };
    let site_rules = &[
        rule(Cause::InvalidAccount, Some("projekt * ist abgelaufen"), "Renew it."),
        rule(Cause::InvalidAccount, None, "See the wiki."),
        rule(Cause::Timeout, None, "Use the QOS long."),
    ];
    let text = "sbatch: error: Projekt p17 ist\nabgelaufen\nsbatch: error: Batch job submission failed: Unspecified error";
    let findings = explain(text, Knowledge { cluster: None, site_rules }).unwrap().findings;
    let [only] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!(
        (&*only.fix, &only.site_advice[..]),
        ("Renew it.", &["See the wiki.".to_owned()][..])
    );
}

#[test]
fn text_past_the_limit_is_refused() {
    assert_eq!(explain(&" ".repeat(MAX_TEXT_BYTES + 1), Knowledge::default()), Err(TooLong));
}
