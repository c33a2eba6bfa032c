-- What keeps lists and reports quick at ten million jobs.

-- A list of jobs walks one of these from the newest. The columns after `id` let it skip what its
-- other filters refuse without reading the rows.
drop index runs_project_id_started_at_id_idx, runs_user_id_started_at_id_idx;
create index runs_of_a_project on runs
    (project_id, started_at, id, partition_id, allocation_id, state, standing);
create index runs_of_a_user on runs
    (user_id, started_at, id, project_id, partition_id, state, standing);
create index runs_of_a_kind on runs (partition_id, state, standing, started_at, id);

-- `ids is null or id = any(ids)`, written so that a plan for all values can use an index on `id`.
-- It gives null for false, so it must not be negated.
create function is_among(id integer, ids integer[]) returns boolean immutable
    return id = any(ids) or (id is null and ids is null)
        or id between (case when ids is null then 0 end) and (case when ids is null then 2147483647 end);

-- The daily sums again, without users and by month, which makes them a tenth as many. Triggers
-- keep them in the transaction that changes the days.

-- Usage before a cut-over keeps its day: that alone tells which allocation it counts for.
create function month_or_day(day date, standing text) returns date immutable
    return case when standing = 'before_cutover' then day
        else day - date_part('day', day::timestamp)::int + 1 end;

create table monthly_usage (
    project_id    integer not null,
    day           date not null,
    partition_id  integer not null,
    standing      text not null,
    allocation_id integer,
    runs          bigint not null,
    charged       bigint not null,
    refunded      bigint not null,
    constraint monthly_usage_key unique nulls not distinct
        (project_id, day, partition_id, standing, allocation_id)
);
create index on monthly_usage (project_id) where standing in ('unconfirmed', 'uncovered');
drop index daily_usage_project_id_idx;

create view usage_by_month as
select project_id, month_or_day(day, standing) as day, partition_id, standing, allocation_id,
    sum(runs) as runs, sum(charged) as charged, sum(refunded) as refunded
from daily_usage group by 1, 2, 3, 4, 5;
insert into monthly_usage select * from usage_by_month;

-- In each of these functions, the trigger's argument is 1 for new rows and -1 for old ones.
create function follow_daily_usage() returns trigger language plpgsql as $$
declare
    sign integer = tg_argv[0];
begin
    insert into monthly_usage as m
    select project_id, month_or_day(day, standing), partition_id, standing, allocation_id,
        sign * sum(runs), sign * sum(charged), sign * sum(refunded)
    from changed group by 1, 2, 3, 4, 5
    on conflict on constraint monthly_usage_key do update
    set runs = m.runs + excluded.runs, charged = m.charged + excluded.charged,
        refunded = m.refunded + excluded.refunded;
    if tg_op = 'DELETE' then
        delete from monthly_usage where (runs, charged, refunded) = (0, 0, 0)
            and (project_id, day) in (select project_id, month_or_day(day, standing) from changed);
    end if;
    return null;
end $$;

create trigger months_gain_inserted after insert on daily_usage
    referencing new table as changed for each statement execute function follow_daily_usage(1);
create trigger months_gain_updated after update on daily_usage
    referencing new table as changed for each statement execute function follow_daily_usage(1);
create trigger months_lose_updated after update on daily_usage
    referencing old table as changed for each statement execute function follow_daily_usage('-1');
create trigger months_lose_deleted after delete on daily_usage
    referencing old table as changed for each statement execute function follow_daily_usage('-1');

create table monthly_cores (
    project_id    integer not null,
    day           date not null,
    partition_id  integer not null,
    standing      text not null,
    allocation_id integer,
    runs          bigint not null,
    core_seconds  bigint not null,
    constraint monthly_cores_key unique nulls not distinct
        (project_id, day, partition_id, standing, allocation_id)
);
create index on daily_cores (day);

create view cores_by_month as
select project_id, month_or_day(day, standing) as day, partition_id, standing, allocation_id,
    sum(runs) as runs, sum(core_seconds) as core_seconds
from daily_cores group by 1, 2, 3, 4, 5;
insert into monthly_cores select * from cores_by_month;

create function follow_daily_cores() returns trigger language plpgsql as $$
declare
    sign integer = tg_argv[0];
begin
    insert into monthly_cores as m
    select project_id, month_or_day(day, standing), partition_id, standing, allocation_id,
        sign * sum(runs), sign * sum(core_seconds)
    from changed group by 1, 2, 3, 4, 5
    on conflict on constraint monthly_cores_key do update
    set runs = m.runs + excluded.runs, core_seconds = m.core_seconds + excluded.core_seconds;
    if tg_op = 'DELETE' then
        delete from monthly_cores where runs = 0
            and (project_id, day) in (select project_id, month_or_day(day, standing) from changed);
    end if;
    return null;
end $$;

create trigger months_gain_inserted after insert on daily_cores
    referencing new table as changed for each statement execute function follow_daily_cores(1);
create trigger months_lose_deleted after delete on daily_cores
    referencing old table as changed for each statement execute function follow_daily_cores('-1');

-- `daily_load` of all projects together.
create table partition_load (
    partition_id integer not null,
    busy_on      date not null,
    -- The rows of `daily_load` that it stands for. Without any, it goes.
    parts        bigint not null,
    core_seconds bigint not null,
    gpu_seconds  bigint not null,
    primary key (partition_id, busy_on)
);
drop index daily_load_partition_id_busy_on_idx;

create view load_by_partition as
select partition_id, busy_on, count(*) as parts, sum(core_seconds) as core_seconds,
    sum(gpu_seconds) as gpu_seconds
from daily_load group by 1, 2;
insert into partition_load select * from load_by_partition;

create function follow_daily_load() returns trigger language plpgsql as $$
declare
    sign integer = tg_argv[0];
begin
    insert into partition_load as p
    select partition_id, busy_on, sign * count(*), sign * sum(core_seconds), sign * sum(gpu_seconds)
    from changed group by 1, 2
    on conflict (partition_id, busy_on) do update
    set parts = p.parts + excluded.parts, core_seconds = p.core_seconds + excluded.core_seconds,
        gpu_seconds = p.gpu_seconds + excluded.gpu_seconds;
    if tg_op = 'DELETE' then
        delete from partition_load where parts = 0
            and (partition_id, busy_on) in (select partition_id, busy_on from changed);
    end if;
    return null;
end $$;

create trigger partitions_gain_inserted after insert on daily_load
    referencing new table as changed for each statement execute function follow_daily_load(1);
create trigger partitions_lose_deleted after delete on daily_load
    referencing old table as changed for each statement execute function follow_daily_load('-1');

-- The jobs that went wrong, which are few, with all that the commonest causes are counted from.
create index runs_that_went_wrong on runs (started_at)
    include (user_id, partition_id, state, exit_code, charged)
    where state not in ('RUNNING', 'COMPLETED', 'CANCELLED') and not denied;

alter table staged_runs drop uses_gpus, alter facts type bytea using null;

-- The whole centre's sums of a month that is over, packed: see `reporting/digests.rs`. A row counts
-- only while none of its days is in `stale_days`, and goes when such a day is summed again.
create table month_digests (
    month   date primary key,
    charges bytea not null,
    cores   bytea not null,
    waits   bytea not null
);
alter table month_digests
    alter charges set storage external, alter cores set storage external, alter waits set storage external;
create index on daily_waits (day);

-- Another index is just like it.
drop index users_by_verified_address;
