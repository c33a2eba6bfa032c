-- The centre's rules, each version as it was applied. The newest is in force.
create table rules (
    id         integer generated always as identity primary key,
    -- Servers keep parsed rules under this key.
    cache_key  text not null default gen_random_uuid(),
    text       text not null,
    actor_id   integer not null references users,
    applied_at timestamptz not null,
    -- What SQL needs of the text.
    timezone            text not null,
    has_balances        boolean not null,
    units               jsonb not null,
    accounts_with_rates text[] not null
);
create view current_rules as select * from rules order by id desc limit 1;

create function centre_zone() returns text language sql stable
return coalesce((select timezone from current_rules), 'UTC');

-- How a span between two Unix times falls on the days of a zone.
create function spread_over_days(starts bigint, ends bigint, zone text)
returns table (day date, seconds bigint) language sql immutable as $$
    select day, least(ends, date_part('epoch', (day + 1)::timestamp at time zone zone)::bigint)
        - greatest(starts, date_part('epoch', day::timestamp at time zone zone)::bigint)
    from (select (to_timestamp(starts) at time zone zone)::date as first,
            (to_timestamp(ends - 1) at time zone zone)::date as last offset 0) span,
        generate_series(0, last - first) n, lateral (select first + n as day) d
    where ends > starts
$$;
drop function spread_over_days(bigint, bigint);

create or replace view enforced_projects as
select p.id as project_id, c.id as cluster_id
from projects p
cross join clusters c
left join project_modes m on (m.cluster_id, m.project_id) = (c.id, p.id)
where coalesce(m.mode, c.mode) = 'enforce' and not (p.exempt or p.retired or c.retired)
    and (select has_balances from current_rules) is not false;

-- Units. Wherever `unit` is null, it is the partition's resource.
alter table allocations drop constraint allocations_resource_check;
alter table category_caps drop constraint category_caps_resource_check;

alter table runs
    add unit text,
    -- The centre's day of its start, where that is not the day in UTC.
    add local_day date,
    add hold_tres text,
    -- What it would hold if an allocation covered it, where the rules file sets its price.
    add unbooked_hold bigint;

alter table failures add unit text, add qos text, add priced jsonb;

-- Where the rules file set the price: a fraction, in the ledger's integers.
alter table reservation_blocks add unit text, add per_node_second text;

alter table daily_usage add unit text, drop constraint daily_usage_key,
    add constraint daily_usage_key unique nulls not distinct
        (project_id, day, user_id, partition_id, standing, allocation_id, unit);
alter table monthly_usage add unit text, drop constraint monthly_usage_key,
    add constraint monthly_usage_key unique nulls not distinct
        (project_id, day, partition_id, standing, allocation_id, unit);

create or replace view usage_by_month as
select project_id, month_or_day(day, standing) as day, partition_id, standing, allocation_id,
    sum(runs) as runs, sum(charged) as charged, sum(refunded) as refunded, unit
from daily_usage group by 1, 2, 3, 4, 5, unit;

create or replace function follow_daily_usage() returns trigger language plpgsql as $$
declare
    sign integer = tg_argv[0];
begin
    insert into monthly_usage as m
    select project_id, month_or_day(day, standing), partition_id, standing, allocation_id,
        sign * sum(runs), sign * sum(charged), sign * sum(refunded), unit
    from changed group by 1, 2, 3, 4, 5, unit
    on conflict on constraint monthly_usage_key do update
    set runs = m.runs + excluded.runs, charged = m.charged + excluded.charged,
        refunded = m.refunded + excluded.refunded;
    if tg_op = 'DELETE' then
        delete from monthly_usage where (runs, charged, refunded) = (0, 0, 0)
            and (project_id, day) in (select project_id, month_or_day(day, standing) from changed);
    end if;
    return null;
end $$;

-- Digests gain the unit, and are made again in the background.
truncate month_digests;

-- GPU time comes from the runs' TRES. Days that had any are summed again.
alter table daily_cores add gpu_seconds bigint not null default 0;
alter table monthly_cores add gpu_seconds bigint not null default 0;
insert into stale_days (project_id, day)
select distinct project_id, day from daily_load where gpu_seconds > 0;

create or replace view cores_by_month as
select project_id, month_or_day(day, standing) as day, partition_id, standing, allocation_id,
    sum(runs) as runs, sum(core_seconds) as core_seconds, sum(gpu_seconds) as gpu_seconds
from daily_cores group by 1, 2, 3, 4, 5;

create or replace function follow_daily_cores() returns trigger language plpgsql as $$
declare
    sign integer = tg_argv[0];
begin
    insert into monthly_cores as m
    select project_id, month_or_day(day, standing), partition_id, standing, allocation_id,
        sign * sum(runs), sign * sum(core_seconds), sign * sum(gpu_seconds)
    from changed group by 1, 2, 3, 4, 5
    on conflict on constraint monthly_cores_key do update
    set runs = m.runs + excluded.runs, core_seconds = m.core_seconds + excluded.core_seconds,
        gpu_seconds = m.gpu_seconds + excluded.gpu_seconds;
    if tg_op = 'DELETE' then
        delete from monthly_cores where runs = 0
            and (project_id, day) in (select project_id, month_or_day(day, standing) from changed);
    end if;
    return null;
end $$;

create function day_of_run(local_day date, started_at timestamptz) returns date
language sql immutable return coalesce(local_day, (started_at at time zone 'UTC')::date);

create or replace function mark_day_of_run() returns trigger language plpgsql as $$
begin
    insert into stale_days (project_id, day)
    values (new.project_id, day_of_run(new.local_day, new.started_at));
    return null;
end $$;

create or replace view measured_runs as
select project_id, user_id, partition_id, standing, allocation_id, started_at, hold_minutes,
    state = 'RUNNING' as is_running,
    case when cpus between 1 and 10000000 then cpus end as cores,
    case when gpus between 1 and 10000000 then gpus end as gpus,
    case jsonb_array_length(segments) when 1 then (segments -> 0 -> 'elapsed')::bigint
        else (select max((it -> 'elapsed')::bigint) from jsonb_array_elements(segments) it)
    end as elapsed,
    case when submitted_at <= started_at
        then least(date_part('epoch', started_at - submitted_at), 2e9)::integer
    end as wait,
    day_of_run(local_day, started_at) as started_on
from runs where not denied and state <> 'REVOKED';

-- Schedules. A lapse is an expiry entry that names the last day before its checkpoint.
alter table entries add lapsed_on date;
alter table allocations
    add lapsed bigint not null default 0 check (lapsed >= 0),
    -- When its lapses must next be worked out.
    add review_at timestamptz;
create index on allocations (review_at) where review_at is not null;

create table waived_cuts (
    allocation_id integer not null references allocations,
    last_day      date not null,
    actor_id      integer not null references users,
    reason        text not null,
    primary key (allocation_id, last_day)
);

-- Ladders. A surcharge is a dated factor, so that no price depends on the order of reports.
create table surcharges (
    allocation_id integer not null references allocations,
    qos           text not null,
    factor        text not null,
    since         timestamptz not null,
    until         timestamptz,
    primary key (allocation_id, qos, since)
);

-- An admin has agreed that these clusters' agents set shares and move jobs between QOS.
create table clusters_with_priorities (cluster_id integer primary key references clusters);

create view reporting.units as
select unit, coalesce(named ->> 'label', usual) as label, coalesce((named ->> 'parts')::bigint, 60) as parts
from (values ('cpu', 'CPU hours'), ('gpu', 'GPU hours'), ('storage', 'GiB hours')) built_in (unit, usual)
full join (select key, value from current_rules, jsonb_each(units)) own (unit, named) using (unit);

create or replace view reporting.jobs as
select r.id as run, c.name as cluster, job_id as job, r.name as job_name, u.name as user_name,
    p.name as project, t.name as partition, qos, reservation, state, submitted_at, started_at,
    (select max((it -> 'elapsed')::bigint) from jsonb_array_elements(segments) it) as elapsed_seconds,
    time_limit_minutes, nodes, cpus, gpus, memory_mib, standing, allocation_id as allocation,
    held, charged, refunded, coalesce(unit, t.resource) as resource,
    day_of_run(local_day, started_at) as day
from runs r
left join clusters c on c.id = r.cluster_id
left join users u on u.id = user_id
left join projects p on p.id = project_id
left join partitions t on t.id = partition_id;

create or replace view reporting.daily_usage as
select day, c.name as cluster, t.name as partition, coalesce(unit, t.resource) as resource,
    p.name as project, u.name as user_name, standing, allocation_id as allocation,
    runs, charged, refunded
from daily_usage
left join users u on u.id = user_id
left join projects p on p.id = project_id
left join partitions t on t.id = partition_id
left join clusters c on c.id = t.cluster_id;

create or replace view reporting.refusals as
select c.name as cluster, job_id as job, started_at as refused_at, u.name as user_name,
    p.name as project, t.name as partition, cause, needed, available, enforced,
    coalesce(unit, t.resource) as resource
from failures f
join clusters c on c.id = f.cluster_id
join users u on u.id = user_id
join projects p on p.id = project_id
join partitions t on t.id = partition_id;
