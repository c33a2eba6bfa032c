//! The lines of bills, as they are stored and as they are shown.

use std::collections::{BTreeMap, HashMap};

use purser_domain::money::{self, Unrounded};
use purser_domain::{
    Denomination, Fraction, Minutes, Money, Month, ProjectId, Resource, Units, text_enum,
};
use purser_platform::bulk::column;
use purser_platform::{Error, Result};
use schemars::JsonSchema;
use serde::Serialize;
use sqlx::PgConnection;

use super::WHOLE;

text_enum! {
    pub enum LineKind {
        /// Jobs and reservations that an allocation paid for.
        Usage = "usage",
        /// Jobs that needed no allocation.
        Exempt = "exempt",
        Storage = "storage",
        Fee = "fee",
        Adjustment = "adjustment",
        FreeTier = "free_tier",
    }
}

purser_domain::text_schema!(LineKind);

/// All that a line says, except its quantity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Item {
    pub cost_centre: Option<i32>,
    pub currency: String,
    pub project: Option<ProjectId>,
    pub used_in: Month,
    pub kind: LineKind,
    pub unit: Option<Resource>,
    pub reason: Option<String>,
    pub parts: i64,
    pub price: Fraction,
    pub basis_points: i32,
}

pub(super) type Quantities = BTreeMap<Item, i64>;

impl Item {
    /// One whose quantity is in the currency's minor unit.
    pub fn of_money(cost_centre: i32, currency: &str, used_in: Month, kind: LineKind) -> Self {
        let (cost_centre, parts) = (Some(cost_centre), money::minor_units(currency));
        Self {
            cost_centre,
            currency: currency.to_owned(),
            project: None,
            used_in,
            kind,
            unit: None,
            reason: None,
            parts,
            price: Fraction::ONE,
            basis_points: WHOLE,
        }
    }

    fn cost(&self, quantity: i64) -> Unrounded {
        Unrounded::cost(quantity, self.parts, self.price)
            .times(Fraction::new(self.basis_points.into(), WHOLE.into()))
    }
}

fn rounded(amount: &Unrounded, currency: &str) -> Result<Money> {
    amount.rounded(currency).ok_or_else(|| {
        Error::invalid("", "An amount is too large for a bill. Check the prices in the rules")
    })
}

/// The total of each payer in each currency, summed exactly and rounded once.
pub(super) fn totals(quantities: &Quantities) -> Result<Vec<(Option<i32>, Money)>> {
    let lines = Vec::from_iter(quantities);
    let bills =
        lines.chunk_by(|a, b| (a.0.cost_centre, &a.0.currency) == (b.0.cost_centre, &b.0.currency));
    bills
        .map(|lines| {
            let sum = lines.iter().map(|(item, quantity)| item.cost(**quantity)).sum();
            Ok((lines[0].0.cost_centre, rounded(&sum, &lines[0].0.currency)?))
        })
        .collect()
}

/// The lines of closed months, added up where they are alike. `None` is all projects, and the lines of none.
pub(super) async fn stored(
    db: &mut PgConnection,
    months: &[Month],
    projects: Option<&[ProjectId]>,
) -> Result<Quantities> {
    let rows = sqlx::query!(
        r#"select cost_centre_id, currency, project_id as "project: ProjectId", used_in, kind,
            unit as "unit: Resource", reason, parts, price, basis_points, quantity
        from bill_lines where month = any($1) and is_among(project_id, $2)"#,
        &column(months, |month| month.first_day()),
        projects as _
    );
    let mut quantities = Quantities::new();
    for row in rows.fetch_all(db).await? {
        let item = Item {
            cost_centre: row.cost_centre_id,
            currency: row.currency,
            project: row.project,
            used_in: row.used_in.into(),
            kind: row.kind.parse().map_err(Error::internal)?,
            unit: row.unit,
            reason: row.reason,
            parts: row.parts,
            price: row.price.parse().map_err(Error::internal)?,
            basis_points: row.basis_points,
        };
        *quantities.entry(item).or_default() += row.quantity;
    }
    Ok(quantities)
}

pub(super) async fn store(
    db: &mut PgConnection,
    month: Month,
    quantities: &Quantities,
) -> Result<()> {
    let lines = &Vec::from_iter(quantities);
    let bills = &Vec::from_iter(
        totals(quantities)?.into_iter().filter_map(|(payer, total)| Some((payer?, total))),
    );
    let insert = sqlx::query!(
        "with totalled as (insert into bills select $1, * from unnest($13::int[], $14::text[], $15::bigint[]))
        insert into bill_lines select $1, * from unnest($2::int[], $3::text[], $4::int[], $5::date[],
            $6::text[], $7::text[], $8::text[], $9::bigint[], $10::bigint[], $11::text[], $12::int[])",
        month.first_day(),
        &column(lines, |line| line.0.cost_centre) as _,
        &column(lines, |line| line.0.currency.clone()),
        &column(lines, |line| line.0.project) as _,
        &column(lines, |line| line.0.used_in.first_day()),
        &column(lines, |line| line.0.kind.as_str()) as _,
        &column(lines, |line| line.0.unit.map(String::from)) as _,
        &column(lines, |line| line.0.reason.clone()) as _,
        &column(lines, |line| *line.1),
        &column(lines, |line| line.0.parts),
        &column(lines, |line| line.0.price.to_string()),
        &column(lines, |line| line.0.basis_points),
        &column(bills, |bill| bill.0),
        &column(bills, |bill| bill.1.currency.clone()),
        &column(bills, |bill| bill.1.minor)
    );
    insert.execute(db).await?;
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Bill {
    /// A cost centre. It is `null` for usage that nobody pays for.
    pub payer: Option<String>,
    pub currency: String,
    /// The exact sum of its lines, rounded half up.
    #[schemars(with = "String")]
    pub total: Money,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "BillLine")]
pub struct Line {
    pub project: Option<String>,
    /// The month of the usage. It is earlier than the bill's for what came late.
    pub month: Month,
    pub kind: LineKind,
    pub unit: Option<Resource>,
    /// The name of a fee, or the reason for an adjustment.
    pub reason: Option<String>,
    /// The line is worth quantity / parts × price × basis_points / 10,000.
    pub quantity: i64,
    pub parts: i64,
    #[schemars(with = "String")]
    pub price: Fraction,
    pub basis_points: i32,
    /// Rounded by itself, so the lines may differ from the total by a little.
    #[schemars(with = "String")]
    pub amount: Money,
}

impl Line {
    /// `1,200 CPU hours at 0.01, of which 60%`
    pub fn in_words(&self, units: &Units) -> String {
        let share = match self.basis_points {
            WHOLE => String::new(),
            points => {
                format!(", of which {}%", Fraction::new(points.into(), 100))
            }
        };
        let reason = self.reason.as_deref().unwrap_or_default();
        match (self.kind, self.unit) {
            (kind, Some(unit)) => {
                let shown: Denomination = units.of(unit);
                let what = if kind == LineKind::Storage { "Storage: " } else { "" };
                format!(
                    "{what}{} {} at {}{share}",
                    shown.typed(Minutes(self.quantity)),
                    shown.name(unit),
                    self.price
                )
            }
            (LineKind::Fee, _) => format!("{reason}: {} at {}{share}", self.quantity, self.price),
            (LineKind::FreeTier, _) => "Free tier".to_owned(),
            _ => reason.to_owned(),
        }
    }
}

/// Sorted by payer, with the usage that has none first.
pub(super) async fn bills(db: &mut PgConnection, quantities: &Quantities) -> Result<Vec<Bill>> {
    let names = sqlx::query!(
        r#"select true as "is_payer!", id as "id!", name as "name!" from cost_centres
        union all select false, id, name from projects where id = any($1)"#,
        &Vec::from_iter(quantities.keys().filter_map(|item| item.project)) as _
    );
    let names: HashMap<_, _> = names
        .fetch_all(db)
        .await?
        .into_iter()
        .map(|row| ((row.is_payer, row.id), row.name))
        .collect();
    let mut lines: BTreeMap<_, Vec<Line>> = BTreeMap::new();
    for (item, &quantity) in quantities {
        let Item { used_in: month, kind, unit, parts, price, basis_points, .. } = *item;
        let (project, reason) =
            (item.project.and_then(|id| names.get(&(false, id.0)).cloned()), item.reason.clone());
        let amount = rounded(&item.cost(quantity), &item.currency)?;
        lines.entry((item.cost_centre, item.currency.clone())).or_default().push(Line {
            project,
            month,
            kind,
            unit,
            reason,
            quantity,
            parts,
            price,
            basis_points,
            amount,
        });
    }
    let mut bills = Vec::from_iter(totals(quantities)?.into_iter().map(|(payer, total)| {
        let mut lines = lines.remove(&(payer, total.currency.clone())).unwrap_or_default();
        lines.sort_by_cached_key(|line| {
            (line.project.is_none(), std::cmp::Reverse(line.month), line.project.clone())
        });
        Bill {
            payer: payer.and_then(|id| names.get(&(true, id)).cloned()),
            currency: total.currency.clone(),
            total,
            lines,
        }
    }));
    bills.sort_by_cached_key(|bill| {
        (bill.payer.as_deref().map(str::to_lowercase), bill.currency.clone())
    });
    Ok(bills)
}
