alter table projects add closed_at timestamptz, add has_had_lead boolean not null default false;

-- The end that an allocation had before its project was closed.
alter table allocations add ended_early_from timestamptz;

update projects set has_had_lead = true where id in (select project_id from memberships where is_lead);

create function note_lead() returns trigger language plpgsql as $$
begin
    update projects set has_had_lead = true where id = new.project_id and not has_had_lead;
    return null;
end $$;

create trigger leads_are_noted after insert or update of is_lead on memberships
    for each row when (new.is_lead) execute function note_lead();

create view projects_without_lead as
select id from projects p where has_had_lead and not retired and not exists (
    select from memberships join users u on u.id = user_id
    where project_id = p.id and is_lead and not is_delegate and not u.retired);

-- In use for more than a year before this day, and without a job in that year.
create function idle_projects(today date) returns setof integer language sql stable begin atomic
    select id from projects p
    where not retired
        and not exists (select from daily_usage where project_id = p.id and day > today - 365)
        and not exists (select from runs where project_id = p.id and started_at > today - 365)
        and not exists (select from parent_accounts c join daily_usage using (project_id)
            where parent_id = p.id and c.days @> today and day > today - 365)
        and (exists (select from daily_usage where project_id = p.id)
            or exists (select from allocations where project_id = p.id and not cancelled
                and greatest(starts_at, cutover_at) < today - 365));
end;

create table join_requests (
    project_id integer not null references projects,
    user_id    integer not null references users,
    message    text,
    asked_at   timestamptz not null,
    primary key (project_id, user_id)
);
create index on join_requests (user_id);

-- Someone who joins by another way need not be let in again.
create function end_join_request() returns trigger language plpgsql as $$
begin
    delete from join_requests where project_id = new.project_id and user_id = new.user_id;
    return null;
end $$;

create trigger members_ask_no_more after insert on memberships
    for each row execute function end_join_request();
