//! Categories, the most that they let a project be granted, and the site's rules for requests.

use std::collections::BTreeMap;

use chrono::Duration;
use purser_domain::{Denomination, Minutes, Resource};
use purser_platform::checks::Checks;
use purser_platform::error::broken_constraint;
use purser_platform::messages::acts;
use purser_platform::rules::Rules;
use purser_platform::{Actor, Error, Portal, Power, Result, journal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

const MINUTES_IN_A_YEAR: i128 = Minutes::YEAR.0 as i128;
const MAX_CREDITS: i64 = 1_000_000_000_000;
pub const MAX_STORAGE_GIB: i64 = 1_000_000_000;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Category {
    pub name: String,
    pub cpu_cap: Option<Minutes>,
    pub gpu_cap: Option<Minutes>,
    /// A size, as the GiB-minutes that keep it for 365 days: 525,600 for each GiB.
    pub storage_cap: Option<Minutes>,
    /// Those on the centre's own units.
    #[schemars(with = "BTreeMap<String, Minutes>")]
    pub unit_caps: Json<BTreeMap<Resource, Minutes>>,
    /// What a project's allocations of one period may be worth together, at the exchange rates.
    pub credits: Option<i64>,
    /// How much of an approved award is granted before a progress report.
    pub first_percent: i32,
    /// How much of what is left a renewal takes over.
    pub carry_over_percent: i32,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct CategoryRules {
    pub cpu_cap: Option<Minutes>,
    pub gpu_cap: Option<Minutes>,
    /// A size, as the GiB-minutes that keep it for 365 days: 525,600 for each GiB.
    pub storage_cap: Option<Minutes>,
    /// For the centre's own units. One that is not listed keeps its cap, and `null` lifts it.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Option<Minutes>>")]
    pub unit_caps: BTreeMap<Resource, Option<Minutes>>,
    pub credits: Option<i64>,
    pub first_percent: i32,
    pub carry_over_percent: i32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SiteRules {
    /// Thousandths of a credit for a CPU hour.
    pub cpu_hour: i64,
    /// Thousandths of a credit for a GPU hour.
    pub gpu_hour: i64,
    /// Thousandths of a credit for a GiB that is kept for a year.
    pub gib_year: i64,
    /// The storage that an award has unless it asks for another size.
    pub storage_gib: i64,
}

impl SiteRules {
    pub async fn read(db: &mut PgConnection) -> Result<Self> {
        let rules = sqlx::query_as!(
            Self,
            "select cpu_hour, gpu_hour, gib_year, storage_gib from request_rules"
        );
        Ok(rules.fetch_one(db).await?)
    }

    /// What one unit is worth, in thousandths of a credit. For storage, that is a GiB for a year.
    pub fn thousandths(self, centre: &Rules, resource: Resource) -> i64 {
        match (centre.credits.get(&resource), resource) {
            (Some(credits), _) => credits.of(Minutes(1000)).0,
            (_, Resource::Cpu | Resource::Own(_)) => self.cpu_hour,
            (_, Resource::Gpu) => self.gpu_hour,
            (_, Resource::Storage) => self.gib_year,
        }
    }

    /// Returns what so many of the ledger's integers are worth in thousandths of a credit, times a
    /// year's minutes to stay whole.
    fn worth(self, centre: &Rules, resource: Resource) -> (i128, i128) {
        let thousandths = self.thousandths(centre, resource);
        if resource == Resource::Storage {
            return (1, thousandths.into());
        }
        (centre.units.parts(resource).into(), i128::from(thousandths) * MINUTES_IN_A_YEAR)
    }
}

impl Category {
    /// Returns the cap for a period of this length. Only the storage cap scales with the length.
    pub fn cap(&self, resource: Resource, length: Duration) -> Option<Minutes> {
        match resource {
            Resource::Cpu => self.cpu_cap,
            Resource::Gpu => self.gpu_cap,
            Resource::Own(_) => self.unit_caps.get(&resource).copied(),
            Resource::Storage => self.storage_cap.map(|cap| {
                let kept = i128::from(cap.0) * i128::from(length.num_minutes()) / MINUTES_IN_A_YEAR;
                Minutes(kept.min(Minutes::MAX.0.into()) as i64)
            }),
        }
    }

    /// How much more an allocation that has been `awarded` so much can get; below zero if it is
    /// over a cap, and `None` if there is none. `beside` are the project's others of its period.
    pub fn room(
        &self,
        (rules, centre): (SiteRules, &Rules),
        length: Duration,
        (resource, awarded): (Resource, Minutes),
        beside: impl IntoIterator<Item = (Resource, Minutes)>,
    ) -> Option<Minutes> {
        let worth = |(resource, amount): (Resource, Minutes)| {
            let (parts, worth) = rules.worth(centre, resource);
            i128::from(amount.0) * worth / parts
        };
        let used: i128 = beside.into_iter().chain([(resource, awarded)]).map(worth).sum();
        let shared = self.credits.and_then(|credits| {
            let left = i128::from(credits) * 1000 * MINUTES_IN_A_YEAR - used;
            let most = i128::from(Minutes::MAX.0);
            let (parts, worth) = rules.worth(centre, resource);
            Some(Minutes(
                left.saturating_mul(parts).checked_div_euclid(worth)?.clamp(-most, most) as i64
            ))
        });
        shared.into_iter().chain(self.cap(resource, length).map(|cap| cap - awarded)).min()
    }

    pub async fn all(db: &mut PgConnection) -> Result<Vec<Self>> {
        let categories = sqlx::query_as!(
            Self,
            r#"select name, credits, first_percent, carry_over_percent,
                max(cap) filter (where resource = 'cpu') as "cpu_cap: Minutes",
                max(cap) filter (where resource = 'gpu') as "gpu_cap: Minutes",
                max(cap) filter (where resource = 'storage') as "storage_cap: Minutes",
                coalesce(jsonb_object_agg(resource, cap) filter (where resource not in ('cpu', 'gpu', 'storage')), '{}')
                    as "unit_caps!: _"
            from categories left join category_caps on category = name
            group by name order by credits nulls first, name"#
        );
        Ok(categories.fetch_all(db).await?)
    }

    pub async fn named(db: &mut PgConnection, name: &str) -> Result<Self> {
        let (mut all, name) = (Self::all(db).await?, name.trim().to_lowercase());
        match all.iter().position(|category| category.name == name) {
            Some(index) => Ok(all.swap_remove(index)),
            None => {
                let names: Vec<&str> = all.iter().map(|category| &*category.name).collect();
                Err(Error::invalid("category", format!("Choose a category: {}", names.join(", "))))
            }
        }
    }
}

/// Lists the categories, for anyone who is signed in.
pub async fn list(portal: &Portal, _: &Actor) -> Result<Vec<Category>> {
    Category::all(&mut *portal.db.acquire().await?).await
}

pub async fn site_rules(portal: &Portal, _: &Actor) -> Result<SiteRules> {
    SiteRules::read(&mut *portal.db.acquire().await?).await
}

/// Sets the site's rules. New rates apply to future grants, and take back nothing.
pub async fn set_site_rules(portal: &Portal, actor: &Actor, rules: SiteRules) -> Result<()> {
    actor.require(Power::MoveCredit)?;
    let SiteRules { cpu_hour, gpu_hour, gib_year, storage_gib } = rules;
    let mut checks = Checks::default();
    for (field, rate) in [("cpu_hour", cpu_hour), ("gpu_hour", gpu_hour), ("gib_year", gib_year)] {
        let remedy = "Enter a rate from 0 to 1,000,000 credits";
        checks.that((0..=1_000_000_000).contains(&rate), field, remedy);
    }
    checks.within("storage_gib", storage_gib, 0..=MAX_STORAGE_GIB).finish()?;
    let mut tx = portal.db.begin().await?;
    let update = sqlx::query!(
        "update request_rules set (cpu_hour, gpu_hour, gib_year, storage_gib) = ($1, $2, $3, $4)",
        cpu_hour,
        gpu_hour,
        gib_year,
        storage_gib
    );
    update.execute(&mut *tx).await?;
    let [cpu, gpu, gib] =
        [cpu_hour, gpu_hour, gib_year].map(purser_domain::amount::format_thousandths);
    let action = acts::rates_set(cpu, gpu, gib, storage_gib);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}

/// Creates or changes a category. A lower cap takes back nothing that was granted.
pub async fn save(portal: &Portal, actor: &Actor, name: &str, rules: &CategoryRules) -> Result<()> {
    actor.require(Power::MoveCredit)?;
    let name = name.trim().to_lowercase();
    let caps = [
        ("cpu_cap", rules.cpu_cap),
        ("gpu_cap", rules.gpu_cap),
        ("storage_cap", rules.storage_cap),
    ];
    let mut checks = Checks::default();
    let centre = portal.rules().await?;
    for (unit, cap) in &rules.unit_caps {
        super::allocate::require_unit(&centre, *unit)?;
        checks.amount(&format!("{unit}_cap"), cap.unwrap_or(Minutes(1)));
    }
    for (field, cap) in caps {
        checks.amount(field, cap.unwrap_or(Minutes(1)));
    }
    checks
        .text("category", &name)
        .within("credits", rules.credits.unwrap_or(1), 1..=MAX_CREDITS)
        .within("first_percent", rules.first_percent.into(), 1..=100)
        .within("carry_over_percent", rules.carry_over_percent.into(), 0..=100)
        .finish()?;
    let mut tx = portal.db.begin().await?;
    let upsert = sqlx::query!(
        "insert into categories (name, credits, first_percent, carry_over_percent)
        values ($1, $2, $3, $4)
        on conflict (name) do update set (credits, first_percent, carry_over_percent) = ($2, $3, $4)",
        name,
        rules.credits,
        rules.first_percent,
        rules.carry_over_percent
    );
    upsert.execute(&mut *tx).await?;
    let mut limits = Vec::new();
    for (resource, cap) in
        Resource::BUILT_IN.into_iter().zip(caps.map(|cap| cap.1)).chain(rules.unit_caps.clone())
    {
        store_cap(&mut tx, &name, resource, cap).await?;
        limits.extend(cap.map(|cap| in_words(&centre, cap, resource)));
    }
    limits.extend(rules.credits.map(|credits| format!("{credits} credits")));
    let action = acts::category_saved(
        &name,
        if limits.is_empty() { "any amount".to_owned() } else { limits.join(", ") },
        rules.first_percent,
        rules.carry_over_percent,
    );
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}

/// Changes one cap and nothing else. Creates the category if it is new.
pub async fn cap(
    portal: &Portal,
    actor: &Actor,
    category: &str,
    resource: Resource,
    cap: Option<Minutes>,
) -> Result<()> {
    actor.require(Power::MoveCredit)?;
    let (category, centre) = (category.trim().to_lowercase(), portal.rules().await?);
    super::allocate::require_unit(&centre, resource)?;
    Checks::default()
        .text("category", &category)
        .amount("cap", cap.unwrap_or(Minutes(1)))
        .finish()?;
    let mut tx = portal.db.begin().await?;
    store_cap(&mut tx, &category, resource, cap).await?;
    let cap = cap.map_or(format!("any amount of {}", centre.units.label(resource)), |cap| {
        in_words(&centre, cap, resource)
    });
    let action = acts::category_capped(category, cap);
    journal::record(&mut tx, portal.now(), actor, &action).await?;
    Ok(tx.commit().await?)
}

fn in_words(centre: &Rules, cap: Minutes, resource: Resource) -> String {
    match resource {
        Resource::Storage => format!("{} of storage", Denomination::Gib(Minutes::YEAR).short(cap)),
        _ => centre.units.amount_of(cap, resource),
    }
}

async fn store_cap(
    db: &mut PgConnection,
    category: &str,
    resource: Resource,
    cap: Option<Minutes>,
) -> Result<()> {
    let upsert = sqlx::query!(
        "with named as (insert into categories values ($1) on conflict do nothing),
        lifted as (
            delete from category_caps where category = $1 and resource = $2 and $3::bigint is null)
        insert into category_caps select $1, $2, $3 where $3 is not null
        on conflict (category, resource) do update set cap = excluded.cap",
        category,
        resource.as_str(),
        cap as _
    );
    upsert.execute(db).await?;
    Ok(())
}

/// Removes a category, unless an allocation has it or a waiting request asks for it.
pub async fn remove(portal: &Portal, actor: &Actor, name: &str) -> Result<()> {
    let mut tx = portal.db.begin().await?;
    remove_in(&mut tx, actor, name).await?;
    journal::record(&mut tx, portal.now(), actor, &acts::category_removed(name)).await?;
    Ok(tx.commit().await?)
}

pub(super) async fn remove_in(db: &mut PgConnection, actor: &Actor, name: &str) -> Result<()> {
    actor.require(Power::MoveCredit)?;
    let name = name.trim().to_lowercase();
    let delete = sqlx::query!(
        "with caps as (delete from category_caps where category = $1)
        delete from categories where name = $1",
        name
    );
    match delete.execute(&mut *db).await {
        Err(error) if broken_constraint(&error) == Some("category_is_unknown") => {
            let message = format!("Allocations have the category {name}, so it has to stay");
            return Err(Error::conflict("category_in_use", "name", message));
        }
        Ok(done) if done.rows_affected() == 0 => return Err(Error::NotFound("category")),
        done => done?,
    };
    let waiting = sqlx::query_scalar!(
        r#"select format('request %s for %s', id, terms ->> 'project') as "it!" from requests
        where state in ('submitted', 'changes_requested') and terms ->> 'category' = $1 order by id"#,
        name
    );
    let waiting = waiting.fetch_all(db).await?.join(", ");
    if waiting.is_empty() {
        return Ok(());
    }
    let message =
        format!("Waiting requests ask for the category {name}: {waiting}. Decide them first");
    Err(Error::conflict("category_in_use", "name", message))
}
