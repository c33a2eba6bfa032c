//! Reads what people paste: BibTeX, RIS, or a DOI on each line.

use std::collections::HashMap;

use biblatex::{Bibliography, Chunk, Field, RawBibliography, RawChunk};
use purser_desk::inbound::html;
use schemars::JsonSchema;
use serde::Serialize;

const MAX_FIELD_CHARS: usize = 1000;
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Citation {
    /// In lower case, without `https://doi.org/`.
    pub doi: Option<String>,
    pub title: Option<String>,
    pub authors: Option<String>,
    pub venue: Option<String>,
    pub year: Option<i32>,
    pub month: Option<i32>,
}

impl Citation {
    /// The title without case, spaces and punctuation, in which two copies of one paper differ.
    pub fn title_key(&self) -> Option<String> {
        let letters = self.title.as_ref()?.chars().filter(|letter| letter.is_alphanumeric());
        Some(String::from_iter(letters.flat_map(char::to_lowercase))).filter(|key| !key.is_empty())
    }

    /// Takes what this one lacks from another of the same paper.
    pub fn fill_from(&mut self, other: &Self) {
        for (own, theirs) in [
            (&mut self.doi, &other.doi),
            (&mut self.title, &other.title),
            (&mut self.authors, &other.authors),
            (&mut self.venue, &other.venue),
        ] {
            *own = own.take().or_else(|| theirs.clone());
        }
        self.month = self
            .month
            .or(other.month.filter(|_| self.year.is_none_or(|year| Some(year) == other.year)));
        self.year = self.year.or(other.year);
    }

    /// From a date such as `2026`, `2026-03-01` or `2026/03//`.
    pub(crate) fn dated(self, date: Option<&str>) -> Self {
        let mut parts =
            date.unwrap_or_default().split(['-', '/']).map(|part| part.trim().parse::<i32>().ok());
        let year = parts.next().flatten().filter(|year| (1900..2200).contains(year));
        Self {
            year,
            month: parts
                .next()
                .flatten()
                .filter(|month| year.is_some() && (1..=12).contains(month)),
            ..self
        }
    }
}

/// On one line, without markup, and cut to a length that pages can show.
pub(crate) fn tidied(text: &str) -> Option<String> {
    // Publishers write `CO<sub>2</sub>` and `&amp;`, but a title may also say `T<Tc`.
    let is_html = text.contains("</") || text.contains("&amp;");
    let start = String::from_iter(text.chars().take(2 * MAX_FIELD_CHARS));
    let text = if is_html { html::to_text(&start, &mut { html::MAX_BYTES }) } else { start };
    let words = text
        .split(|letter: char| letter.is_whitespace() || letter.is_control())
        .filter(|word| !word.is_empty());
    Some(Vec::from_iter(words).join(" ").chars().take(MAX_FIELD_CHARS).collect::<String>())
        .filter(|text| !text.is_empty())
}

pub(crate) fn doi_in(text: &str) -> Option<String> {
    dois_in(text).into_iter().next()
}

/// The DOIs in a text, which may be a link, a list or a whole reference.
fn dois_in(text: &str) -> Vec<String> {
    let text = percent_encoding::percent_decode_str(text).decode_utf8_lossy().to_lowercase();
    let text = text.replace(",10.", " 10.").replace(";10.", " 10.");
    let dois = text.split_whitespace().filter(|word| word.len() <= 300).filter_map(|word| {
        let mut doi =
            word[word.find("10.")?..].trim_end_matches(['.', ',', ';', '"', '>', ']', '}']);
        if !doi.contains('(') {
            doi = doi.trim_end_matches(')');
        }
        let (registrant, suffix) = doi.strip_prefix("10.")?.split_once('/')?;
        let is_doi = registrant.len() >= 4
            && registrant.chars().all(|c| c.is_ascii_digit() || c == '.')
            && !suffix.is_empty();
        (is_doi && !doi.contains(char::is_control)).then(|| doi.to_owned())
    });
    dois.collect()
}

/// The error names the line and the remedy.
pub fn parse(text: &str) -> Result<Vec<Citation>, String> {
    let text = &text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let has_line =
        |is_wanted: fn(&str) -> bool| text.lines().any(|line| is_wanted(line.trim_start()));
    let found = match (
        has_line(|line| line.starts_with('@')),
        has_line(|line| ris_field(line).is_some_and(|field| field.0 == "TY")),
    ) {
        (true, true) => {
            return Err("This has both BibTeX and RIS. Paste one kind at a time".to_owned());
        }
        (true, false) => bibtex(text)?,
        (false, true) => ris(text),
        (false, false) => {
            let lines = text.lines().zip(1..).filter(|line| !line.0.trim().is_empty());
            Vec::from_iter(lines.flat_map(|(line, number)| {
                let mut dois = dois_in(line).into_iter();
                let at_least_one = [dois.next()].into_iter().chain(dois.map(Some));
                at_least_one.map(move |doi| (number, Citation { doi, ..Citation::default() }))
            }))
        }
    };
    match found
        .iter()
        .find(|(_, citation)| citation.doi.is_none() && citation.title_key().is_none())
    {
        Some((line, _)) => Err(format!(
            "Line {line} gives neither a DOI nor a title. Paste BibTeX, RIS, or a DOI such as 10.1000/xyz123 on each line"
        )),
        None if found.is_empty() => Err("Paste BibTeX, RIS, or a DOI on each line".to_owned()),
        None => Ok(found.into_iter().map(|found| found.1).collect()),
    }
}

fn bibtex(text: &str) -> Result<Vec<(usize, Citation)>, String> {
    let line_ends = Vec::from_iter(text.match_indices('\n').map(|found| found.0));
    let line_at = |offset| line_ends.partition_point(|end| *end < offset) + 1;
    let raw = RawBibliography::parse(text).map_err(|error| {
        format!(
            "Line {} is not valid BibTeX ({}). Check its braces and commas",
            line_at(error.span.start),
            error.kind
        )
    })?;
    // A @string is looked up only once, since a chain of them can grow without bound.
    let written = |field: &Field, strings: &HashMap<String, String>| {
        let chunks = field.iter().map(|chunk| match chunk.v {
            RawChunk::Normal(text) => text,
            RawChunk::Abbreviation(name) => {
                strings.get(&name.to_lowercase()).map_or(name, String::as_str)
            }
        });
        String::from_iter(chunks.flat_map(str::chars).take(MAX_FIELD_CHARS))
    };
    let strings = HashMap::from_iter(
        raw.abbreviations
            .iter()
            .map(|pair| (pair.key.v.to_lowercase(), written(&pair.value.v, &HashMap::new()))),
    );
    let citations = raw.entries.iter().map(|entry| {
        let get = |names: &[&str]| {
            let pair = names.iter().find_map(|name| {
                entry.v.fields.iter().find(|pair| pair.key.v.eq_ignore_ascii_case(name))
            })?;
            tidied(&without_latex(&written(&pair.value.v, &strings)))
        };
        let doi = ["doi", "url"].into_iter().find_map(|name| doi_in(&get(&[name])?));
        let authors = get(&["author"])
            .map(|names| names.replace(" and others", " et al.").replace(" and ", "; "));
        let citation = Citation {
            doi,
            title: get(&["title"]),
            authors,
            venue: get(&["journal", "journaltitle", "booktitle", "school"]),
            ..Citation::default()
        };
        let month = get(&["month"]).map(|month| {
            MONTHS
                .iter()
                .position(|name| month.to_lowercase().starts_with(name))
                .map_or(month, |index| (index + 1).to_string())
        });
        let date = get(&["year"])
            .map(|year| format!("{year}-{}", month.unwrap_or_default()))
            .or(get(&["date"]));
        (line_at(entry.v.key.span.start), citation.dated(date.as_deref()))
    });
    Ok(citations.collect())
}

fn without_latex(text: &str) -> String {
    let alone = Bibliography::parse(&format!("@misc{{it, title = {{{text}}}}}")).ok();
    let Some(chunks) = alone.as_ref().and_then(|alone| alone.get("it")?.get("title")) else {
        return text.replace(['{', '}'], "");
    };
    String::from_iter(chunks.iter().map(|chunk| match &chunk.v {
        Chunk::Math(formula) => formula.replace(['{', '}', '_', '\\'], ""),
        other => other.get().to_owned(),
    }))
}

/// From a line such as `TI  - The title`.
fn ris_field(line: &str) -> Option<(&str, &str)> {
    let (tag, value) = line.split_once(['-', '–', '—'])?;
    let name = tag.trim();
    (name.len() == 2
        && tag.ends_with(char::is_whitespace)
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit()))
    .then(|| (name, value.trim()))
}

fn ris(text: &str) -> Vec<(usize, Citation)> {
    let mut records: Vec<(usize, Vec<(&str, String)>)> = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        match (ris_field(line), records.last_mut()) {
            (Some(("TY", _)), _) => records.push((number, Vec::new())),
            (Some((tag, value)), Some(record)) => record.1.push((tag, value.to_owned())),
            (None, Some(record)) => {
                record.1.last_mut().into_iter().for_each(|field| field.1.extend([" ", line]))
            }
            (_, None) => {}
        }
    }
    let citation = |fields: &[(&str, String)]| {
        let all = |tags: &'static [&str]| {
            tags.iter()
                .flat_map(|tag| fields.iter().filter(move |field| field.0 == *tag))
                .map(|field| field.1.as_str())
        };
        let [title, venue] =
            [&["TI", "T1"][..], &["T2", "JF", "JO", "JA"]].map(|tags| all(tags).find_map(tidied));
        let authors = tidied(&Vec::from_iter(all(&["AU", "A1"])).join("; "));
        let citation = Citation {
            doi: all(&["DO", "UR"]).find_map(doi_in),
            title,
            authors,
            venue,
            ..Citation::default()
        };
        let mut dated = all(&["PY", "Y1", "DA"]).map(|date| citation.clone().dated(Some(date)));
        let mut first = dated.next().unwrap_or_else(|| citation.clone());
        dated.for_each(|other| first.fill_from(&other));
        first
    };
    records.iter().map(|(line, fields)| (*line, citation(fields))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expected() -> Citation {
        let [doi, title, authors, venue] =
            ["10.5555/ab_c", "Eddies in the Ocean", "Mütze, O.; Heron, A.", "Made-up Letters"]
                .map(|text| Some(text.to_owned()));
        Citation { doi, title, authors, venue, year: Some(2030), month: Some(3) }
    }

    #[test]
    fn bibtex_and_ris_give_the_same_paper() {
        let bibtex = "% Exported\n@string{ml = \"Made-up Letters\"}\n@Article{x,\n Title = {Eddies in\n the {Ocean}}, year = 2030, month = mar,
            author = {M{\\\"u}tze, O. and Heron, A.}, journal = ml, doi = {10.5555/AB\\_c}}";
        let ris = "\u{feff}TY  - JOUR\r\nAU  - Mütze, O.\r\nAU  - Heron, A.\r\nTI  - Eddies in\r\n the Ocean\r\nJO  - Made-up Letters\r\n\
            PY  - 2030\r\nDA  - 2030/03/02\r\nUR  - https://doi.org/10.5555%2Fab_c\r\nER  - \r\n";
        assert_eq!([parse(bibtex), parse(ris)], [Ok(vec![expected()]), Ok(vec![expected()])]);
    }

    #[test]
    fn a_title_loses_its_markup_and_keeps_its_signs() {
        for (written, shown) in [
            ("CO$_{2}$ in $\\alpha$-quartz", "CO2 in alpha-quartz"),
            ("CO<sub>2</sub> in <i>E. coli</i>", "CO2 in E. coli"),
            ("Order at T<Tc \\& above", "Order at T<Tc & above"),
        ] {
            let found = parse(&format!("@misc{{x, title = {{{written}}}}}")).unwrap();
            assert_eq!(found[0].title.as_deref(), Some(shown));
        }
    }

    #[test]
    fn a_doi_is_found_in_a_link_or_a_reference() {
        let pasted = "https://doi.org/10.5555/AB_c\n\nHeron (2030). Eddies (doi:10.5555/ab_c).\n10.5555/s(30)1";
        let dois =
            Vec::from_iter(parse(pasted).unwrap().into_iter().filter_map(|citation| citation.doi));
        assert_eq!(dois, ["10.5555/ab_c", "10.5555/ab_c", "10.5555/s(30)1"]);
    }

    #[test]
    fn a_sentence_that_ends_in_ten_is_no_doi() {
        assert_eq!(dois_in("Ocean Letters, volume 10. (10.) 10.1000/xyz."), ["10.1000/xyz"]);
    }

    #[test]
    fn no_paper_is_lost_to_how_a_list_was_typed() {
        let clean = parse("10.5555/a\n10.5555/b");
        for typed in ["10.5555/a\r10.5555/b", "10.5555/a, 10.5555/b", "10.5555/a;10.5555/b"] {
            assert_eq!(parse(typed), clean, "{typed}");
        }
        let ris = "TY  - JOUR\nAU  - Heron, A.\nTI  - Eddies\nER  - ";
        for (plain, typed) in [("\n", "\r"), (" ", "\u{a0}"), ("-", "–")] {
            assert_eq!(parse(&ris.replace(plain, typed)), parse(ris), "{typed}");
        }
    }

    #[test]
    fn a_mistake_is_refused_with_its_line() {
        for text in
            ["10.5555/a\nMy paper", "\n@article{x, year = 2030}", "@article{x,\n title = {Open"]
        {
            assert!(parse(text).unwrap_err().starts_with("Line 2 "), "{text}");
        }
    }

    #[test]
    fn a_string_that_names_itself_ends() {
        let title = parse("@string{a = a # a}\n@misc{x, title = a}").unwrap().remove(0).title;
        assert_eq!(title.as_deref(), Some("aa"));
    }
}
