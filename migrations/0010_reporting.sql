-- What reports need beyond `daily_usage`: the cores that jobs occupied, and how long they waited.
-- These sums are made in the background, for one project and one day of starts at a time, so
-- that booking only has to say which days have changed.

create table benchmark_scores (
    partition_id integer primary key references partitions,
    -- Of one core.
    thousandths  integer not null check (thousandths between 1 and 1000000)
);

create index on daily_usage (day);

-- Appended to without a key, so that a booking never waits for the worker that empties it.
create table stale_days (
    id         bigint generated always as identity primary key,
    project_id integer not null,
    day        date not null
);
create index on stale_days (project_id, day);
insert into stale_days (project_id, day) select distinct project_id, day from daily_usage;

create function mark_days_of_usage() returns trigger language plpgsql as $$
begin
    insert into stale_days (project_id, day) select distinct project_id, day from changed;
    return null;
end $$;

create trigger new_usage_is_stale after insert on daily_usage
    referencing new table as changed for each statement execute function mark_days_of_usage();
create trigger changed_usage_is_stale after update on daily_usage
    referencing new table as changed for each statement execute function mark_days_of_usage();

create function mark_day_of_run() returns trigger language plpgsql as $$
begin
    insert into stale_days (project_id, day)
    values (new.project_id, (new.started_at at time zone 'UTC')::date);
    return null;
end $$;

-- A later report can tell more of a run and leave its charge, and so `daily_usage`, as it is.
create trigger retold_run_is_stale after update on runs for each row
    when (old.segments <> '[]' and (old.segments, old.cpus, old.gpus, old.submitted_at)
        is distinct from (new.segments, new.cpus, new.gpus, new.submitted_at))
    execute function mark_day_of_run();

-- A size that no machine has is taken as unknown: it would overflow the sums.
create view measured_runs as
select project_id, user_id, partition_id, standing, allocation_id, started_at, hold_minutes,
    state = 'RUNNING' as is_running,
    case when cpus between 1 and 10000000 then cpus end as cores,
    case when gpus between 1 and 10000000 then gpus end as gpus,
    case jsonb_array_length(segments) when 1 then (segments -> 0 -> 'elapsed')::bigint
        else (select max((it -> 'elapsed')::bigint) from jsonb_array_elements(segments) it)
    end as elapsed,
    case when submitted_at <= started_at
        then least(date_part('epoch', started_at - submitted_at), 2e9)::integer
    end as wait
from runs where not denied and state <> 'REVOKED';

-- How a span between two Unix times falls on UTC days.
create function spread_over_days(starts bigint, ends bigint)
returns table (day date, seconds bigint) language sql immutable as $$
    select date '1970-01-01' + n::integer, least(ends, (n + 1) * 86400) - greatest(starts, n * 86400)
    from generate_series(starts / 86400, (ends - 1) / 86400) n where ends > starts
$$;

-- As `daily_usage`, by the day of the start.
create table daily_cores (
    project_id    integer not null,
    day           date not null,
    user_id       integer not null,
    partition_id  integer not null,
    standing      text not null,
    allocation_id integer,
    runs          bigint not null,
    core_seconds  bigint not null
);
create index on daily_cores (project_id, day);

-- What the runs that started on `day` occupied on `busy_on`.
create table daily_load (
    project_id   integer not null,
    day          date not null,
    partition_id integer not null,
    busy_on      date not null,
    core_seconds bigint not null,
    gpu_seconds  bigint not null
);
create index on daily_load (project_id, day);
create index on daily_load (partition_id, busy_on);

create table daily_waits (
    project_id   integer not null,
    day          date not null,
    partition_id integer not null,
    -- The first size class is 1, and 0 is for runs of unknown size.
    size_class   integer not null,
    -- Each run's wait as four big-endian bytes. Medians cannot be summed, and packed like this
    -- millions of waits are read in a moment.
    seconds      bytea not null
);
create index on daily_waits (project_id, day);
