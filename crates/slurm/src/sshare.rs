//! Reads fair shares.

use purser_domain::snapshot::{Properties, Share};

use crate::listing::{self, Unreadable};

/// The output of `sshare --all --parsable2`.
pub fn parse(text: &str) -> Result<Vec<Share>, Unreadable> {
    let share = |row: Properties| {
        let fraction = |name| row.get(name)?.parse().ok().filter(|number: &f64| number.is_finite());
        Some(Share {
            account: row.get("Account")?.clone(),
            user: row.get("User").cloned(),
            normalized_shares: fraction("NormShares"),
            raw_usage: row.get("RawUsage").and_then(|usage| usage.parse().ok()).unwrap_or(0),
            effective_usage: fraction("EffectvUsage"),
            fair_share: fraction("FairShare"),
        })
    };
    let shares: Option<_> = listing::table("sshare", text)?.into_iter().map(share).collect();
    shares.ok_or_else(|| Unreadable::new("sshare", text))
}
