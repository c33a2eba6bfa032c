-- Pseudonyms, and the views that other programs read.

-- Slurm's history keeps a name that the portal has given up. Runs under it that started before
-- `until` are the pseudonym's; later ones are those of whoever has the name then.
create table former_names (
    user_id integer primary key references users,
    hash    bytea not null,
    until   timestamptz not null
);
create index on former_names (hash);

create function is_pseudonymising() returns boolean language sql stable
    return coalesce(current_setting('purser.pseudonymising', true) = 'on', false);

-- The one change that the ledger and the journal allow: a name leaves their free text.
create or replace function refuse_change() returns trigger language plpgsql as $$
begin
    if tg_op = 'UPDATE' and tg_level = 'STATEMENT' and is_pseudonymising() then
        return null;
    end if;
    raise restrict_violation using
        message = format('%s on %s is refused: the ledger only grows', tg_op, tg_table_name);
end $$;

create trigger only_loses_names before update on entries for each row
    when (to_jsonb(old) - 'reason' <> to_jsonb(new) - 'reason') execute function refuse_change();
create trigger only_loses_names before update on journal for each row
    when (to_jsonb(old) - 'action' <> to_jsonb(new) - 'action') execute function refuse_change();

create index on tickets (resolved_at) where state = 'resolved';
create index on tickets (merged_into) where merged_into is not null;

-- A later migration may add views, and columns at a view's end, and must keep all the rest.
-- They hold no secret, no address and no word of a ticket.
create schema reporting;

create view reporting.projects as
select name as project, title, funder, grant_number, exempt, retired from projects;

create view reporting.members as
select p.name as project, u.name as user_name, u.full_name, is_lead, u.retired as disabled
from memberships join projects p on p.id = project_id join users u on u.id = user_id;

create view reporting.partitions as
select c.name as cluster, t.name as partition, resource, confirmed, t.retired,
    (hardware ->> 'nodes')::bigint as nodes,
    (hardware ->> 'cores_per_node')::bigint as cores_per_node,
    (hardware ->> 'gpus_per_node')::bigint as gpus_per_node
from partitions t join clusters c on c.id = cluster_id;

create view reporting.allocations as
select a.id as allocation, p.name as project, resource, category, starts_at, ends_at,
    credit, held, debit, credit - held - debit as balance
from allocations a join projects p on p.id = project_id where not cancelled;

create view reporting.entries as
select e.id as entry, allocation_id as allocation, p.name as project, kind,
    case when kind in ('grant', 'transfer', 'carry_in', 'carry_out', 'expiry') then amount
        else -amount end as change,
    u.name as user_name, run_id as run, actor.name as actor, reason, happened_at, booked_at
from entries e
left join allocations a on a.id = allocation_id
left join projects p on p.id = a.project_id
left join users u on u.id = e.user_id
left join users actor on actor.id = actor_id;

create view reporting.jobs as
select r.id as run, c.name as cluster, job_id as job, r.name as job_name, u.name as user_name,
    p.name as project, t.name as partition, qos, reservation, state, submitted_at, started_at,
    (select max((it -> 'elapsed')::bigint) from jsonb_array_elements(segments) it) as elapsed_seconds,
    time_limit_minutes, nodes, cpus, gpus, memory_mib, standing, allocation_id as allocation,
    held, charged, refunded
from runs r
left join clusters c on c.id = r.cluster_id
left join users u on u.id = user_id
left join projects p on p.id = project_id
left join partitions t on t.id = partition_id;

create view reporting.daily_usage as
select day, c.name as cluster, t.name as partition, t.resource, p.name as project,
    u.name as user_name, standing, allocation_id as allocation, runs, charged, refunded
from daily_usage
left join users u on u.id = user_id
left join projects p on p.id = project_id
left join partitions t on t.id = partition_id
left join clusters c on c.id = t.cluster_id;

create view reporting.refusals as
select c.name as cluster, job_id as job, started_at as refused_at, u.name as user_name,
    p.name as project, t.name as partition, cause, needed, available, enforced
from failures f
join clusters c on c.id = f.cluster_id
join users u on u.id = user_id
join projects p on p.id = project_id
join partitions t on t.id = partition_id;

create view reporting.storage as
select day, p.name as project, file_system, used_bytes, quota_bytes, allocation_id as allocation,
    charged
from storage_readings join projects p on p.id = project_id;

create view reporting.requests as
select r.id as request, kind, state, p.name as project, submitted_at, decided_at
from requests r left join projects p on p.id = project_id where state <> 'draft';

create view reporting.reservations as
select b.name as reservation, c.name as cluster, t.name as partition, p.name as project, stage,
    b.starts_at, b.ends_at, r.nodes, b.allocation_id as allocation, b.held, b.charged, b.refunded
from reservation_blocks b
join reservations r on r.id = reservation_id
join projects p on p.id = r.project_id
join partitions t on t.id = r.partition_id
join clusters c on c.id = t.cluster_id
where stage <> 'asked';

create view reporting.maintenance as
select cluster, partition, starts_at, ends_at, title from known_maintenance;

create view reporting.tickets as
select id as ticket, state, priority, category, cause, created_at, resolved_at,
    first_response_seconds
from tickets where merged_into is null;
