//! The status as plain text, for the message at login.

use chrono::Duration;
use chrono_tz::Tz;
use purser_platform::local_time;

use super::Status;

const WIDTH: usize = 76;
/// Maintenance that is further away would be read past for months.
const NOTICE: Duration = Duration::days(30);

impl Status {
    /// Empty if there is nothing to say.
    pub fn to_text(&self, zone: Tz) -> String {
        let announcements = self.announcements.iter().map(|it| {
            paragraph(
                &format!("{}: {}", if it.is_urgent { "URGENT" } else { "NOTICE" }, it.title),
                &it.details,
            )
        });
        let near = self.maintenance.iter().filter(|it| it.starts_at < self.now + NOTICE);
        let maintenance = near.map(|it| {
            let when = match it.starts_at <= self.now {
                true => format!("Going on until {}.", local_time::with_weekday(it.ends_at, zone)),
                false => format!(
                    "{}.\nA job whose time limit reaches into it starts afterwards.",
                    local_time::span(&it.span(), zone).replace(" – ", " to ").replace('–', " to ")
                ),
            };
            paragraph(
                &format!("MAINTENANCE of {}: {}", it.place(), it.title),
                &format!("{when}\n{}", it.details),
            )
        });
        announcements.chain(maintenance).collect::<Vec<_>>().join("\n")
    }
}

fn paragraph(heading: &str, body: &str) -> String {
    let body = body.trim().lines().map(|line| wrapped(line, "  "));
    std::iter::once(wrapped(heading, "")).chain(body).collect()
}

fn wrapped(line: &str, indent: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in line.split_whitespace() {
        match lines.last_mut() {
            Some(last) if last.chars().count() + word.chars().count() < WIDTH => {
                *last += &format!(" {word}")
            }
            _ => lines.push(format!("{indent}{word}")),
        }
    }
    lines.join("\n") + "\n"
}
