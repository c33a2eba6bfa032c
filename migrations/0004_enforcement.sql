-- What a cluster's hook and agent need, and the retiring of records.

alter table clusters
    add mode text not null default 'observe' check (mode in ('observe', 'enforce')),
    -- Every run that ended before this has been told, so the agent resumes here.
    add settled_until timestamptz,
    add retired boolean not null default false;
alter table users add retired boolean not null default false;
alter table projects add retired boolean not null default false;
alter table partitions add retired boolean not null default false;

-- Projects that differ from their cluster's mode.
create table project_modes (
    cluster_id integer not null references clusters,
    project_id integer not null references projects,
    mode       text not null check (mode in ('observe', 'enforce')),
    primary key (cluster_id, project_id)
);

-- False where the project was only observed, and the job ran.
alter table failures add enforced boolean not null default true;

alter table runs add memory_mib bigint, add peak_memory_mib bigint, add cpu_seconds bigint;
create index on runs (started_at, id) where state = 'RUNNING' and hold_minutes is not null;

-- The newest of each part of a cluster's `Snapshot`. Pages read this and never call Slurm.
create table snapshots (
    cluster_id integer not null references clusters,
    part       text not null,
    taken_at   timestamptz not null,
    content    jsonb not null,
    primary key (cluster_id, part)
);

-- The memberships that a cluster's associations last gave, so that their end can be noticed.
create table slurm_members (
    cluster_id integer not null references clusters,
    project_id integer not null references projects,
    user_id    integer not null references users,
    primary key (cluster_id, project_id, user_id)
);

-- A MUNGE daemon remembers only what it has decoded itself, and each server may have its own.
create table used_credentials (
    hash    bytea primary key,
    used_at timestamptz not null
);

-- Acts that leave no entry in the ledger, and each request made as another user.
create table journal (
    id          bigint generated always as identity primary key,
    happened_at timestamptz not null,
    actor_id    integer not null references users,
    as_user_id  integer references users,
    action      text not null
);
create index on journal (happened_at, id);
create trigger only_grows before update or delete or truncate on journal
    for each statement execute function refuse_change();
