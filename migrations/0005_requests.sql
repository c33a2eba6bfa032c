-- Requests for credit, the rules of categories, and who funds a project.

alter table projects add funder text, add grant_number text;
-- An auditor with a funder reads only that funder's projects.
alter table user_roles add funder text
    constraint only_an_auditor_has_a_funder check (funder is null or role = 'auditor');

alter table categories
    -- What a project's CPU, GPU and storage of one period may be worth together.
    add credits bigint check (credits > 0),
    -- The rest of an award waits for a progress report.
    add first_percent integer not null default 100 check (first_percent between 1 and 100),
    add carry_over_percent integer not null default 0 check (carry_over_percent between 0 and 100);
insert into categories (name, credits, first_percent)
values ('explore', 400000, 50), ('discover', 1500000, 50), ('accelerate', 3000000, 50)
on conflict do nothing;

create table request_rules (
    is_the_only_row boolean primary key default true check (is_the_only_row),
    -- Exchange rates, in thousandths of a credit.
    cpu_hour        bigint not null check (cpu_hour >= 0),
    gpu_hour        bigint not null check (gpu_hour >= 0),
    gib_year        bigint not null check (gib_year >= 0),
    storage_gib     bigint not null check (storage_gib >= 0)
);
insert into request_rules values (true, 1000, 50000, 1000, 500);

create table requests (
    id           integer generated always as identity primary key,
    kind         text not null check (kind in (
                     'project', 'allocation', 'supplement', 'extension', 'renewal', 'transfer',
                     'progress_report')),
    state        text not null check (state in (
                     'draft', 'submitted', 'changes_requested', 'approved', 'declined', 'withdrawn')),
    -- Null until a new project is approved.
    project_id   integer references projects,
    requester_id integer not null references users,
    -- Everyone who has written it, and whoever ran as them. None of them may decide it.
    authors      text[] not null,
    -- `Terms` of the service crate: as asked for, and as approved.
    terms        jsonb not null,
    approved     jsonb,
    -- Those that the approval made or changed.
    allocations  integer[] not null default '{}',
    -- Raised by each change of the terms, so that nobody approves what they have not seen.
    revision     integer not null default 1,
    retry_key    text,
    created_at   timestamptz not null,
    submitted_at timestamptz,
    decided_at   timestamptz,
    unique (requester_id, retry_key),
    check ((state = 'approved') = (approved is not null))
);
create index on requests (submitted_at) where state = 'submitted';
create index on requests (project_id);

create table request_events (
    id          bigint generated always as identity primary key,
    request_id  integer not null references requests,
    happened_at timestamptz not null,
    actor_id    integer not null references users,
    state       text not null,
    note        text
);
create index on request_events (request_id);

-- What was awarded and waits for a progress report. It counts against the category's caps.
alter table allocations add withheld bigint not null default 0 check (withheld >= 0);
