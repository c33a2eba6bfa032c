-- Hardware that a project has bought. Its jobs there are free, or get `units_an_hour` for each hour of a month.
create table owned_nodes (
    id            integer generated always as identity primary key,
    project_id    integer not null references projects,
    name          text not null,
    cluster_id    integer not null references clusters,
    partition_id  integer references partitions,
    qos           text check (qos is not null or partition_id is not null),
    cores         bigint not null,
    gpus          bigint not null,
    first_day     date not null,
    last_day      date not null check (last_day >= first_day),
    unit          text,
    units_an_hour bigint check ((units_an_hour is null) = (unit is null)),
    constraint owned_nodes_are_named unique (project_id, name)
);

alter table allocations
    add name text,
    add rank integer not null default 1,
    add qos text[] not null default '{}',
    add is_billed boolean not null default true,
    add owned_nodes_id integer references owned_nodes,
    drop constraint one_allocation_for_a_partition,
    drop constraint one_category_at_a_time;

-- GiST cannot compare arrays.
create function qos_key(qos text[]) returns text language sql immutable
    return array_to_string(qos, ',');

alter table allocations
    add constraint one_allocation_for_a_partition exclude using gist (
        project_id with =, resource with =, tstzrange(starts_at, ends_at) with &&, pool with &&,
        rank with =, qos_key(qos) with =, coalesce(owned_nodes_id, 0) with =) where (not cancelled),
    add constraint one_category_at_a_time exclude using gist (
        project_id with =, tstzrange(starts_at, ends_at) with &&, category with <>,
        rank with =, qos_key(qos) with =) where (not cancelled);

create or replace view successions as
select e.id as earlier, l.id as later
from allocations e
join allocations l on (l.project_id, l.resource, l.rank, l.qos) = (e.project_id, e.resource, e.rank, e.qos)
    and l.starts_at >= e.ends_at and l.pool && e.pool
where not e.cancelled and not l.cancelled and not exists (
    select from allocations m
    where (m.project_id, m.resource, m.rank, m.qos) = (e.project_id, e.resource, e.rank, e.qos)
        and not m.cancelled and m.starts_at >= e.ends_at and m.ends_at <= l.starts_at
        and m.pool && (e.pool * l.pool));

-- The allocations that came before a run's own, and could not pay for it at its start.
alter table runs add passed_over integer[];

-- The accounts above a project that have allocations or nodes, worked out from the tree. A row that
-- no longer holds stays with no days, because runs and reservations may still be booked there.
create table parent_accounts (
    project_id integer not null references projects,
    parent_id  integer not null references projects,
    depth      integer not null,
    days       datemultirange not null,
    primary key (project_id, parent_id, depth)
);
create index on parent_accounts (parent_id);

-- While this has a row, `parent_accounts` may be out of date.
create table tree_changes (id bigint generated always as identity primary key);
insert into tree_changes default values;

create function note_tree_change() returns trigger language plpgsql as $$
begin
    insert into tree_changes default values;
    return null;
end $$;

create function note_credit_of_parent() returns trigger language plpgsql as $$
begin
    if exists (select from organisations o join projects p on p.name = o.account where p.id = new.project_id) then
        insert into tree_changes default values;
    end if;
    return null;
end $$;

create trigger changes_the_tree after insert or update or delete on placements
    for each statement execute function note_tree_change();
create trigger changes_the_tree after update or delete on organisations
    for each statement execute function note_tree_change();
create trigger may_cover_others after insert on allocations
    for each row execute function note_credit_of_parent();
create trigger may_cover_others after insert on owned_nodes
    for each row execute function note_credit_of_parent();

create function moments_of(days daterange) returns tstzrange language sql stable
    return tstzrange(lower(days)::timestamp at time zone centre_zone(), upper(days)::timestamp at time zone centre_zone());

-- The times at which a project's jobs can reach an allocation above it: while it lies under that
-- account, and no nearer allocation takes all of them.
create view inherited_allocations as
select p.project_id, a.id as allocation_id,
    tstzmultirange(tstzrange(a.starts_at, a.ends_at) * moments_of(span)) - coalesce((
        select range_agg(tstzrange(n.starts_at, n.ends_at)) from allocations n
        where n.project_id = any(p.project_id || array(
                select parent_id from parent_accounts
                where project_id = p.project_id and depth < p.depth and days @> span))
            and coalesce(n.owned_nodes_id, a.owned_nodes_id) is null
            and not n.cancelled and n.resource = a.resource and n.pool @> a.pool
            and (n.qos = '{}' or (a.qos <> '{}' and n.qos @> a.qos))), '{}') as during
from parent_accounts p
join projects own on own.id = p.project_id and not own.exempt
join allocations a on a.project_id = p.parent_id and not a.cancelled and a.resource <> 'storage',
    unnest(p.days) span;

create or replace view reporting.allocations as
select a.id as allocation, p.name as project, resource, category, starts_at, ends_at,
    credit, held, debit, credit - held - debit as balance, a.name, rank, qos, is_billed
from allocations a join projects p on p.id = project_id where not cancelled;

-- The limit is in the currency's minor unit.
alter table projects
    add limit_currency text,
    add monthly_limit bigint check ((monthly_limit is null) = (limit_currency is null));

create view reporting.organisations as
select o.name as organisation, above.name as parent, o.account
from organisations o
left join current_placements on organisation_id = o.id
left join organisations above on above.id = parent_id;

create view reporting.placements as
select p.name as project, o.name as organisation, since as first_day,
    lead(since) over (partition by project_id order by since) - 1 as last_day
from placements join projects p on p.id = project_id left join organisations o on o.id = parent_id;

create view reporting.bills as
select month, c.name as payer, currency, total as minor_units
from bills join cost_centres c on c.id = cost_centre_id;
