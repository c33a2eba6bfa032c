create table organisations (
    id      integer generated always as identity primary key,
    name    text not null,
    -- The Slurm account that stands for it, if any.
    account text unique
);
create unique index organisation_name_is_taken on organisations (lower(name));

-- From `since` on, an organisation or a project lies directly under `parent_id`.
create table placements (
    organisation_id integer references organisations on delete cascade,
    project_id      integer references projects,
    since           date not null,
    parent_id       integer constraint organisation_is_in_use references organisations,
    check (num_nonnulls(organisation_id, project_id) = 1),
    constraint placement_key unique nulls not distinct (organisation_id, project_id, since)
);

-- No move is dated in the future, so the last is in force.
create view current_placements as
select distinct on (organisation_id, project_id) * from placements
order by organisation_id, project_id, since desc;

-- Each account's parent as a cluster, or else an import, last gave it. Only a change there is a move here.
create table account_parents (
    cluster_id integer references clusters,
    account    text not null,
    parent     text not null,
    unique nulls not distinct (cluster_id, account)
);

create table organisation_heads (
    user_id         integer not null references users,
    organisation_id integer not null references organisations on delete cascade,
    primary key (user_id, organisation_id)
);

-- Every request calls these two, so they plan nothing for someone who heads nothing.
create function organisations_under_head(head integer) returns integer[] language plpgsql stable as $$
begin
    if not exists (select from organisation_heads where user_id = head) then
        return '{}';
    end if;
    return array(
        with recursive now_placed as materialized (
            select * from current_placements where organisation_id is not null),
        under (id) as (
            select organisation_id from organisation_heads where user_id = head
            union select organisation_id from now_placed join under on id = parent_id)
        table under);
end $$;

create function projects_directly_in(parents integer[]) returns integer[] language plpgsql stable as $$
begin
    if parents = '{}' then
        return '{}';
    end if;
    return array(select project_id from current_placements
        where project_id is not null and parent_id = any(parents));
end $$;

create table cost_centres (
    id    integer generated always as identity primary key,
    name  text not null,
    title text,
    email text
);
create unique index on cost_centres (lower(name));

-- The rows of one date add up to 10,000. One without a cost centre means that nobody pays.
create table project_payers (
    project_id     integer not null references projects,
    since          date not null,
    cost_centre_id integer references cost_centres,
    basis_points   integer not null check (basis_points between 1 and 10000),
    unique nulls not distinct (project_id, since, cost_centre_id)
);

-- In the currency's minor unit. Closing the month copies them to its lines.
create table bill_adjustments (
    month          date not null,
    cost_centre_id integer not null references cost_centres,
    currency       text not null,
    reason         text not null,
    amount         bigint not null,
    primary key (month, cost_centre_id, currency, reason)
);

create table closed_months (
    month        date primary key,
    number       integer generated always as identity,
    actor_id     integer not null references users,
    closed_at    timestamptz not null,
    -- With these the audit adds up the same usage from the ledger's entries.
    seen_entries int8multirange not null,
    timezone     text not null,
    priced_since jsonb not null
);

create table bills (
    month          date not null references closed_months,
    cost_centre_id integer not null references cost_centres,
    currency       text not null,
    -- In the currency's minor unit.
    total          bigint not null,
    primary key (month, cost_centre_id, currency)
);

-- A line is worth quantity / parts × price × basis_points / 10,000.
create table bill_lines (
    month          date not null references closed_months,
    cost_centre_id integer references cost_centres,
    currency       text not null,
    project_id     integer references projects,
    used_in        date not null,
    kind           text not null,
    unit           text,
    reason         text,
    quantity       bigint not null,
    parts          bigint not null,
    price          text not null,
    basis_points   integer not null
);
create index on bill_lines (month);
create index on bill_lines (project_id);

create trigger only_grows before update or delete or truncate on closed_months
    for each statement execute function refuse_change();
create trigger only_grows before update or delete or truncate on bills
    for each statement execute function refuse_change();
-- A pseudonym may replace a name in a reason.
create trigger only_grows before delete or truncate or update of
    month, cost_centre_id, currency, project_id, used_in, kind, unit, quantity, parts, price, basis_points
    on bill_lines for each statement execute function refuse_change();
