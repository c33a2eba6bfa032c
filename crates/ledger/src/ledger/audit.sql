-- One line for each stored figure that differs from what it summarizes; $1 of each kind at most.
with by_allocation as (
    select allocation_id as id, row(
        coalesce(sum(amount) filter (
            where kind in ('grant', 'transfer', 'carry_in', 'carry_out', 'expiry')), 0),
        coalesce(sum(amount) filter (where kind = 'hold'), 0),
        coalesce(sum(amount) filter (where kind in ('charge', 'opening', 'refund')), 0),
        coalesce(sum(amount) filter (where kind = 'grant'), 0),
        coalesce(-sum(amount) filter (where kind = 'expiry' and lapsed_on is null), 0),
        coalesce(-sum(amount) filter (where kind = 'carry_out'), 0),
        coalesce(-sum(amount) filter (where lapsed_on is not null), 0))::text as figures,
        coalesce(sum(amount) filter (where kind = 'carry_in'), 0) as carried_in
    from entries group by 1
), by_run as (
    select run_id, allocation_id, user_id,
        coalesce(sum(amount) filter (where kind = 'hold'), 0) as held,
        coalesce(sum(amount) filter (where kind = 'charge'), 0) as charged,
        coalesce(-sum(amount) filter (where kind = 'refund'), 0) as refunded
    from entries where run_id is not null group by 1, 2, 3
), by_block as (
    select block_id, allocation_id, user_id,
        coalesce(sum(amount) filter (where kind = 'hold'), 0) as held,
        coalesce(sum(amount) filter (where kind = 'charge'), 0) as charged,
        coalesce(-sum(amount) filter (where kind = 'refund'), 0) as refunded
    from entries where block_id is not null group by 1, 2, 3
), by_member as (
    select allocation_id, user_id, sum(held) as held, sum(charged - refunded) as debit
    from (table by_run union all table by_block) spent group by 1, 2
), by_day as (
    select project_id, day_of_run(local_day, started_at) as day, user_id, partition_id,
        standing, coalesce(allocation_id, 0) as allocation, coalesce(unit, '') as unit,
        row(count(*), sum(charged), sum(refunded))::text as figures
    from runs where segments <> '[]' and not denied group by 1, 2, 3, 4, 5, 6, 7
    union all
    select project_id, charged_on, -1, partition_id, 'booked', allocation_id, coalesce(unit, ''),
        row(0, sum(charged), sum(refunded))::text
    from reservation_blocks join reservations r on r.id = reservation_id
    where charged > 0 group by 1, 2, 4, 6, 7
), differences (kind, line) as (
    select 1, format(
        'allocation %s: (credit, held, debit, granted, expired, carried out, lapsed) is stored as %s, but its entries give %s',
        id, coalesce(a.figures, 'nothing'), coalesce(e.figures, 'nothing'))
    from (select id, row(credit, held, debit, granted, expired, carried_out, lapsed)::text as figures
          from allocations) a
    full join by_allocation e using (id)
    where a.figures is distinct from coalesce(e.figures, '(0,0,0,0,0,0,0)')

    union all
    select 2, format(
        'allocation %s, user %s: (held, debit) is stored as (%s,%s), but the entries give (%s,%s)',
        allocation_id, user_id, m.held, m.debit, e.held, e.debit)
    from member_totals m full join by_member e using (allocation_id, user_id)
    where (coalesce(m.held, 0), coalesce(m.debit, 0)) <> (coalesce(e.held, 0), coalesce(e.debit, 0))

    union all
    select 3, format(
        'run %s on allocation %s: (held, charged, refunded) is stored as (%s,%s,%s), but its entries give (%s,%s,%s)',
        run_id, allocation_id, r.held, r.charged, r.refunded, e.held, e.charged, e.refunded)
    from (select id as run_id, allocation_id, user_id, held, charged, refunded
          from runs where allocation_id is not null) r
    full join by_run e using (run_id, allocation_id, user_id)
    where (coalesce(r.held, 0), coalesce(r.charged, 0), coalesce(r.refunded, 0))
       <> (coalesce(e.held, 0), coalesce(e.charged, 0), coalesce(e.refunded, 0))

    union all
    select 4, format(
        'project %s, user %s on %s: (runs, charged, refunded) is stored as %s, but the runs give %s',
        project_id, user_id, day, coalesce(d.figures, 'nothing'), coalesce(r.figures, 'nothing'))
    from (select project_id, day, user_id, partition_id, standing,
              coalesce(allocation_id, 0) as allocation, coalesce(unit, '') as unit,
              row(runs, charged, refunded)::text as figures
          from daily_usage) d
    full join by_day r using (project_id, day, user_id, partition_id, standing, allocation, unit)
    where d.figures is distinct from r.figures

    union all
    select 5, format('allocation %s has ended with %s left, but %s expired and %s was carried over',
        id, left_over, expired, carried_out)
    from allocations a,
        greatest(0, credit + expired + carried_out - held - debit) left_over,
        coalesce((select carry_over_percent from allocations where carries_from = a.id), 0) percent
    where closed and (carried_out <> div(left_over::numeric * percent, 100)
        or expired + carried_out <> left_over)

    union all
    select 6, format('allocation %s took over %s, but its predecessor carried out %s',
        a.id, e.carried_in, coalesce(before.carried_out, 0))
    from allocations a join by_allocation e using (id)
    left join allocations before on before.id = a.carries_from
    where e.carried_in <> coalesce(before.carried_out, 0)

    union all
    select 7, format('transfers add up to %s instead of 0', sum(amount))
    from entries where kind = 'transfer' having sum(amount) <> 0

    union all
    select 8, format('run %s names a user, project or partition that does not exist', r.id)
    from runs r
    left join users u on u.id = r.user_id
    left join projects p on p.id = r.project_id
    left join partitions t on t.id = r.partition_id and t.cluster_id = r.cluster_id
    where u.id is null or p.id is null or t.id is null

    union all
    select 9, format('allocation %s: its storage readings are stored as charged %s, but its entries give %s',
        allocation_id, coalesce(r.amount, 0), coalesce(e.amount, 0))
    from (select allocation_id, sum(charged) as amount from storage_readings
          where allocation_id is not null group by 1) r
    full join (select allocation_id, sum(amount) as amount from entries
               where kind = 'charge' and run_id is null and block_id is null group by 1) e using (allocation_id)
    where coalesce(r.amount, 0) <> coalesce(e.amount, 0)

    union all
    select 11, format('allocation %s, user %s: the cap is stored as %s, but its share gives %s',
        a.id, user_id, cap, share_of(a, cap_basis_points))
    from member_totals join allocations a on a.id = allocation_id
    where cap_basis_points is not null and cap is distinct from share_of(a, cap_basis_points)

    union all
    select 12, format(
        'reserved block %s on allocation %s: (held, charged, refunded) is stored as (%s,%s,%s), but its entries give (%s,%s,%s)',
        block_id, allocation_id, b.held, b.charged, b.refunded, e.held, e.charged, e.refunded)
    from (select id as block_id, * from reservation_blocks) b
    full join by_block e using (block_id, allocation_id)
    where (coalesce(b.held, 0), coalesce(b.charged, 0), coalesce(b.refunded, 0))
       <> (coalesce(e.held, 0), coalesce(e.charged, 0), coalesce(e.refunded, 0))

    union all
    select 13, format('reservation %s: (held, charged) is stored as (%s,%s), but its facts give (%s,%s)',
        name, held, charged, due_held, due)
    from reservation_blocks,
        lateral (select price * (stage = 'booked')::int as due_held,
            div(node_seconds * above + below - 1, below) as due
            from coalesce(split_part(per_node_second, '/', 1)::numeric, billing::numeric * factor) above,
                coalesce(split_part(per_node_second, '/', 2)::numeric, 60000 * billed_nodes) below) d
    where (held, charged) <> (due_held, due)

    union all
    select 14, format('job %s of %s still holds %s for its run from %s, but the cluster has since reported the job as ended',
        job_id, c.name, held, started_at)
    from runs r join clusters c on c.id = cluster_id
    where state = 'RUNNING' and hold_minutes is not null and exists (
        select from runs later
        where (later.job_id, later.cluster_id) = (r.job_id, r.cluster_id)
            and later.started_at > r.started_at and later.segments <> '[]'
            and later.state not in ('RUNNING', 'REVOKED'))

    union all
    select 15, format('the change "%s" (row %s of rebookings) cannot be booked for %s: %s',
        reason, r.id, coalesce(p.name, 'an unknown project'), failure)
    from rebookings r left join projects p on p.id = project_id
    where failure is not null
)
select line as "line!"
from (select line, row_number() over (partition by kind) as number from differences) numbered
where number <= $1
