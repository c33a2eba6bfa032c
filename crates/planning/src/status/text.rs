//! The status as plain text, for the message at login.

use chrono::Duration;
use chrono_tz::Tz;
use purser_platform::local_time;

use super::Status;

const WIDTH: usize = 76;
/// Later maintenance is left out, or people would learn to ignore the message.
const NOTICE: Duration = Duration::days(30);

impl Status {
    /// Empty if there is nothing to say.
    pub fn to_text(&self, zone: Tz) -> String {
        let announcements = self.announcements.iter().map(|notice| {
            paragraph(
                &format!(
                    "{}: {}",
                    if notice.is_urgent { "URGENT" } else { "NOTICE" },
                    notice.title
                ),
                &notice.details,
            )
        });
        let near = self.maintenance.iter().filter(|outage| outage.starts_at < self.now + NOTICE);
        let maintenance = near.map(|outage| {
            let when = match outage.starts_at <= self.now {
                true => {
                    format!("Going on until {}.", local_time::with_weekday(outage.ends_at, zone))
                }
                false => format!(
                    "{}.\nA job whose time limit reaches into it starts afterwards.",
                    local_time::span(&outage.span(), zone)
                        .replace(" – ", " to ")
                        .replace('–', " to ")
                ),
            };
            paragraph(
                &format!("MAINTENANCE of {}: {}", outage.place(), outage.title),
                &format!("{when}\n{}", outage.details),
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
