//! What the database holds, read without the portal's help.

use std::collections::BTreeMap;

use super::Centre;

/// Amounts and counts under names such as `charge 17`. What is 0 may be left out.
pub type Facts = BTreeMap<String, i64>;

/// An entry is known by its job, or else by its allocation and the last word of its reason.
pub fn stored(centre: &Centre) -> Facts {
    let facts = centre.figures(
        "select concat_ws(' ', kind, coalesce(job_id::text,
                e.allocation_id || ' ' || substring(reason from '[^ ]+$'))), sum(amount)::bigint
        from entries e left join runs r on r.id = run_id group by 1
        union all select 'request ' || (terms ->> 'justification'), count(*) from requests group by 1
        union all select 'ticket ' || subject, count(*) from tickets group by 1
        union all select 'message ' || body, count(*) from ticket_messages where not is_event
        group by 1",
    );
    facts.into_iter().collect()
}

pub fn differences(acknowledged: &Facts, stored: &Facts) -> Vec<String> {
    let mut names: Vec<&String> = acknowledged.keys().chain(stored.keys()).collect();
    names.sort_unstable();
    names.dedup();
    let difference = |name: &String| {
        let [told, kept] =
            [acknowledged, stored].map(|facts| facts.get(name).copied().unwrap_or(0));
        (told != kept).then(|| format!("{name}: acknowledged {told}, stored {kept}"))
    };
    names.into_iter().filter_map(difference).collect()
}

/// Holds and transfers that left less than nothing, at the moment of their booking.
pub fn overdrawn(centre: &Centre) -> Vec<(String, i64)> {
    centre.figures(
        "select format('%s entry %s', kind, id), balance::bigint from (
            select *, sum(case when kind in ('grant', 'transfer') then amount else -amount end)
                over (partition by allocation_id order by id) as balance
            from entries) replayed
        where balance < 0 and (kind = 'hold' and amount > 0 or kind = 'transfer' and amount < 0)",
    )
}
