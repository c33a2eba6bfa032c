//! A reservation's blocks in the ledger: held at approval, and charged for the nodes that they got.

use chrono::{DateTime, NaiveDate, Utc};
use purser_domain::fraction::Exact;
use purser_domain::reservation::{BlockStage, NAME_PREFIX};
use purser_domain::{AllocationId, EntryKind, Factor, Minutes, Standing, UserId};
use purser_ledger::ledger::books::{Books, Entry, UsageKey};
use purser_ledger::ledger::tariff;
use purser_ledger::ledger::tariff::Tariff;
use purser_platform::bulk::column;
use purser_platform::local_time::Span;
use purser_platform::portal::Tx;
use purser_platform::{Actor, Result};

use super::plan::{Bill, Plan, Priced};
use super::record::Record;

pub(super) struct Block {
    pub id: i32,
    pub number: i32,
    pub name: String,
    pub starts_at: DateTime<Utc>,
    pub ends_at: DateTime<Utc>,
    /// The billing of all `billed_nodes` together.
    pub billing: i64,
    pub billed_nodes: i64,
    pub factor: Factor,
    /// `None` is the partition's resource.
    pub unit: Option<purser_domain::Resource>,
    /// A fraction, where the rules file set the price.
    pub per_node_second: Option<String>,
    pub price: Minutes,
    pub stage: BlockStage,
    pub allocation: Option<AllocationId>,
    pub held: Minutes,
    pub charged_on: Option<NaiveDate>,
    pub charged: Minutes,
    pub refunded: Minutes,
    pub granted: Option<i64>,
}

pub(super) async fn blocks(tx: &mut Tx, record: &Record) -> Result<Vec<Block>> {
    let blocks = sqlx::query_as!(
        Block,
        r#"select id, number, name, starts_at, ends_at, billing, factor, price, stage as "stage: _",
            allocation_id as "allocation: _", held, charged_on, charged, refunded, granted, billed_nodes,
            unit as "unit: _", per_node_second
        from reservation_blocks where reservation_id = $1 order by number"#,
        record.id.0
    );
    Ok(blocks.fetch_all(&mut **tx).await?)
}

/// Stores the blocks as requested, with no credit held.
pub(super) async fn write(tx: &mut Tx, record: &Record, priced: &[Priced]) -> Result<()> {
    let name = |number: usize| match priced.len() {
        1 => format!("{NAME_PREFIX}{}", record.id),
        _ => format!("{NAME_PREFIX}{}-{number}", record.id),
    };
    let upsert = sqlx::query!(
        "insert into reservation_blocks as b
            (reservation_id, stage, name, starts_at, ends_at, billing, factor, price, billed_nodes,
                unit, per_node_second, number)
        select $1, 'asked', * from unnest($2::text[], $3::timestamptz[], $4::timestamptz[],
            $5::bigint[], $6::int[], $7::bigint[], $8::bigint[], $9::text[], $10::text[]) with ordinality
        on conflict (reservation_id, number) do update
        set (stage, starts_at, ends_at, billing, factor, price) = ('asked', excluded.starts_at,
                excluded.ends_at, excluded.billing, excluded.factor, excluded.price),
            (billed_nodes, unit, per_node_second) =
                (excluded.billed_nodes, excluded.unit, excluded.per_node_second),
            (granted, node_list, problem, is_reminded, is_silence_told) = (null, null, null, false, false)",
        record.id.0,
        &(1..=priced.len()).map(name).collect::<Vec<_>>(),
        &column(priced, |block| block.span.start),
        &column(priced, |block| block.span.end),
        &column(priced, |block| block.billing),
        &column(priced, |block| block.factor.0),
        &column(priced, |block| block.price.0),
        &column(priced, |block| block.billed_nodes),
        &column(priced, |block| block.rate.named_unit.map(String::from)) as _,
        &column(priced, |block| block
            .per_node_second
            .as_ref()
            .map(|price| format!("{}/{}", price.numerator, price.denominator))) as _
    );
    upsert.execute(&mut **tx).await?;
    Ok(())
}

/// Releases the holds ahead of a move. It posts to `books`, and leaves the blocks' rows alone.
pub(super) async fn release(tx: &mut Tx, books: &mut Books, record: &Record) -> Result<()> {
    for block in blocks(tx, record).await? {
        block.post(
            books,
            EntryKind::Hold,
            -block.held,
            format!("Reservation {} is moved", block.name),
        );
    }
    Ok(())
}

/// Holds the price of `plan` in place of whatever the reservation held, and makes its jobs free.
/// The tariff's lock keeps every other approval on the cluster waiting until the commit.
pub(super) async fn book(
    tx: &mut Tx,
    (actor, now): (&Actor, DateTime<Utc>),
    record: &mut Record,
    plan: &Plan,
) -> Result<Bill> {
    tariff::lock_for_change(tx, record.cluster_id).await?;
    let tariff = Tariff::read_for(tx, record.cluster_id, &[record.project_id]).await?;
    if let Some(conflict) = plan.conflict(&plan.claims(tx, Some(record.id)).await?, now) {
        return Err(conflict);
    }
    let mut books = Books::open(tx, actor.id, now, &[record.project_id]).await?;
    release(tx, &mut books, record).await?;
    let mut bill = plan.bill(tx, &books, &tariff).await?;
    if let Some(obstacle) = bill.obstacle.take() {
        return Err(obstacle);
    }
    write(tx, record, &bill.blocks).await?;
    let hold = sqlx::query!(
        "with held as (
            update reservation_blocks b
            set (stage, allocation_id, held, is_ordered) = ('booked', n.allocation, price, true)
            from unnest($2::int[]) with ordinality n (allocation, number)
            where reservation_id = $1 and b.number = n.number returning b.id, b.name),
        forgotten as (delete from block_grants where block_id in (select id from held))
        delete from paid_reservations where cluster_id = $3 and name in (select name from held)",
        record.id.0,
        &column(&bill.blocks, |block| block.allocation) as _,
        record.cluster_id.0
    );
    hold.execute(&mut **tx).await?;
    let pay = sqlx::query!(
        "insert into paid_reservations select $2, name, starts_at, ends_at from reservation_blocks
        where reservation_id = $1 and factor > 0",
        record.id.0,
        record.cluster_id.0
    );
    pay.execute(&mut **tx).await?;
    for block in blocks(tx, record).await? {
        block.post(&mut books, EntryKind::Hold, block.price, format!("Reservation {}", block.name));
    }
    books.close(tx).await?;
    (record.slot, record.free_cancel_hours) = (plan.slot, plan.rules.free_cancel_hours);
    record.charges_whole_block = plan.rules.charges_whole_block;
    Ok(bill)
}

impl Block {
    pub fn span(&self) -> Span {
        self.starts_at..self.ends_at
    }

    fn post(&self, books: &mut Books, kind: EntryKind, amount: Minutes, reason: String) {
        let Some(allocation) = self.allocation else { return };
        let happened_at =
            if kind == EntryKind::Charge { self.starts_at.min(books.now) } else { books.now };
        books.post_for_block(
            self.id,
            Entry { allocation, kind, amount, run: None, reason, happened_at },
        );
    }

    fn usage_key(&self, record: &Record, day: NaiveDate) -> UsageKey {
        UsageKey {
            project: record.project_id,
            day,
            user: UserId::RESERVATIONS,
            partition: record.partition_id,
            standing: Standing::Booked,
            allocation: self.allocation,
            unit: self.unit,
        }
    }

    /// When the cluster or the block's partition is under maintenance.
    pub async fn closures(&self, tx: &mut Tx, record: &Record) -> Result<Vec<Span>> {
        let closures = sqlx::query!(
            "select starts_at, ends_at from maintenance
            where cluster_id = $1 and coalesce(partition_id, $2) = $2 and not is_cancelled
                and starts_at < $4 and ends_at > $3",
            record.cluster_id.0,
            record.partition_id.0,
            self.starts_at,
            self.ends_at
        );
        Ok(closures
            .fetch_all(&mut **tx)
            .await?
            .into_iter()
            .map(|row| row.starts_at..row.ends_at)
            .collect())
    }

    /// Sums the node-seconds that Slurm granted up to `until`. Maintenance is subtracted here,
    /// because the agent may be silent during it.
    pub async fn node_seconds_got(
        &self,
        tx: &mut Tx,
        record: &Record,
        until: DateTime<Utc>,
    ) -> Result<i64> {
        let grants = sqlx::query!(
            "select since, nodes from block_grants where block_id = $1 order by since",
            self.id
        );
        let grants = grants.fetch_all(&mut **tx).await?;
        let closures = self.closures(tx, record).await?;
        let end = until.clamp(self.starts_at, self.ends_at);
        let changes = grants
            .iter()
            .map(|grant| grant.since)
            .chain(closures.iter().flat_map(|span| [span.start, span.end]));
        let mut moments: Vec<_> = changes
            .chain([self.starts_at, end])
            .map(|moment| moment.clamp(self.starts_at, end))
            .collect();
        moments.sort_unstable();
        let open =
            moments.windows(2).filter(|pair| closures.iter().all(|span| !span.contains(&pair[0])));
        let got = open.map(|pair| {
            let nodes =
                grants.iter().rfind(|grant| grant.since <= pair[0]).map_or(0, |grant| grant.nodes);
            nodes.min(record.slot.nodes) * (pair[1] - pair[0]).num_seconds()
        });
        Ok(got.sum())
    }

    pub fn cost(&self, node_seconds: i64) -> Minutes {
        let stored = self.per_node_second.as_ref().and_then(|price| price.split_once('/'));
        let by_billing =
            || Exact::whole(self.billing).scaled(self.factor.into()).over(60 * self.billed_nodes);
        let price = stored
            .and_then(|(above, below)| Exact::from_digits(above, below))
            .unwrap_or_else(by_billing);
        Minutes(price.times(node_seconds).ceil())
    }

    /// Replaces its hold by the charge for so many node-seconds.
    pub async fn close(
        &self,
        tx: &mut Tx,
        books: &mut Books,
        record: &Record,
        (stage, node_seconds): (BlockStage, i64),
    ) -> Result<()> {
        let (charge, day) =
            (self.cost(node_seconds), books.rules.calendar.day(self.starts_at.min(books.now)));
        let reason = match stage {
            BlockStage::Cancelled => format!("Reservation {}, cancelled", self.name),
            _ => format!("Reservation {}", self.name),
        };
        self.post(books, EntryKind::Hold, -self.held, reason.clone());
        self.post(books, EntryKind::Charge, charge, reason);
        books.usage(self.usage_key(record, day)).charged += charge;
        let update = sqlx::query!(
            "update reservation_blocks set (stage, held, node_seconds, charged_on, charged) = ($2, 0, $3, $4, $5)
            where id = $1",
            self.id,
            stage.as_str(),
            node_seconds,
            day,
            charge.0
        );
        update.execute(&mut **tx).await?;
        Ok(())
    }

    pub async fn refund(
        &self,
        tx: &mut Tx,
        books: &mut Books,
        record: &Record,
        (amount, reason): (Minutes, &str),
    ) -> Result<()> {
        let Some(day) = self.charged_on else { return Ok(()) };
        self.post(books, EntryKind::Refund, -amount, reason.to_owned());
        books.usage(self.usage_key(record, day)).refunded += amount;
        let update = sqlx::query!(
            "update reservation_blocks set refunded = refunded + $2 where id = $1",
            self.id,
            amount.0
        );
        update.execute(&mut **tx).await?;
        Ok(())
    }
}
