-- Reservations, maintenance and announcements.

-- Reservations are booked under this name, so that the sums by user add up and no cap counts them.
insert into users (id, name, retired) values (-1, '(reservations)', true);

create table reservations (
    id                integer generated always as identity primary key,
    project_id        integer not null references projects,
    partition_id      integer not null references partitions,
    requester_id      integer not null references users,
    requested_at      timestamptz not null,
    retry_key         text,
    state             text not null check (state in (
                          'requested', 'proposed', 'approved', 'ended',
                          'declined', 'withdrawn', 'lapsed', 'cancelled')),
    -- Raised by each event, so that nobody decides on what they have not seen.
    revision          integer not null default 0,
    -- The first block. Later ones keep its time of day in `timezone`.
    nodes             bigint not null check (nodes > 0),
    starts_at         timestamptz not null,
    ends_at           timestamptz not null check (ends_at > starts_at),
    timezone          text not null,
    repeat            jsonb,
    -- Who may use it. Nobody stands for the whole project.
    user_ids          integer[] not null,
    reason            text not null,
    -- Another first block, which waits for the lead's answer.
    proposal          jsonb,
    -- The site's rules when it was approved.
    free_cancel_hours bigint not null,
    charges_block     boolean not null default true,
    -- The simulated effect on others, until the next event.
    impact            jsonb,
    impact_at         timestamptz,
    unique (requester_id, retry_key)
);
create index on reservations (project_id, starts_at);
create index on reservations (starts_at) where state in ('requested', 'proposed', 'approved');

-- Each is one reservation in Slurm.
create table reservation_blocks (
    id             integer generated always as identity primary key,
    reservation_id integer not null references reservations,
    number         integer not null,
    name           text not null unique,
    starts_at      timestamptz not null,
    ends_at        timestamptz not null check (ends_at > starts_at),
    -- Of one node. `factor` is in thousandths, and 0 where the jobs pay instead.
    billing        bigint not null,
    factor         integer not null,
    price          bigint not null check (price >= 0),
    stage          text not null check (stage in ('asked', 'booked', 'ended', 'cancelled')),

    allocation_id  integer references allocations,
    held           bigint not null default 0 check (held >= 0),
    -- What `charged` is for, and the day on which it counts.
    node_seconds   bigint not null default 0,
    charged_on     date,
    charged        bigint not null default 0 check (charged between 0 and price),
    refunded       bigint not null default 0 check (refunded between 0 and charged),

    -- From approval until the agent has seen it gone, Slurm may have it.
    is_ordered     boolean not null default false,
    -- What the agent last read back.
    granted        bigint,
    node_list      text,
    problem        text,
    is_reminded    boolean not null default false,
    is_silence_told boolean not null default false,
    unique (reservation_id, number)
);
create index on reservation_blocks (ends_at) where stage = 'booked';
create index on reservation_blocks (id) where is_ordered;

-- What reservations held of the balance when a job was refused.
alter table failures add reserved bigint not null default 0;

-- How many nodes a block had, from each change on. Only those are paid for.
create table block_grants (
    block_id integer not null references reservation_blocks,
    since    timestamptz not null,
    nodes    bigint not null check (nodes >= 0),
    primary key (block_id, since)
);

create table reservation_events (
    reservation_id integer not null references reservations,
    revision       integer not null,
    actor_id       integer not null references users,
    happened_at    timestamptz not null,
    what           text not null,
    note           text,
    primary key (reservation_id, revision)
);

alter table entries add block_id integer;
create index on entries (allocation_id) where block_id is not null;

create table maintenance (
    id           integer generated always as identity primary key,
    cluster_id   integer not null references clusters,
    -- Null for the whole cluster.
    partition_id integer references partitions,
    starts_at    timestamptz not null,
    ends_at      timestamptz not null check (ends_at > starts_at),
    title        text not null,
    details      text not null,
    is_cancelled boolean not null default false,
    revision     integer not null default 1,
    is_reminded  boolean not null default false,
    -- As in `reservation_blocks`.
    is_ordered   boolean not null default true,
    granted      bigint,
    problem      text
);
create index on maintenance (ends_at);

-- The portal's own, and what was reserved in Slurm for a whole cluster or partition. A single
-- node that is set aside concerns nobody.
create view known_maintenance as
select m.id, c.name as cluster, p.name as partition, starts_at, ends_at, title, details,
    revision, granted, problem
from maintenance m
join clusters c on c.id = m.cluster_id left join partitions p on p.id = partition_id
where not is_cancelled and not c.retired
union all
select null, c.name,
    case when flags like '%PART\_NODES%' then it -> 'properties' ->> 'PartitionName' end,
    (it ->> 'starts_at')::timestamptz, (it ->> 'ends_at')::timestamptz, 'Maintenance', '',
    0, (it -> 'node_count')::bigint, null
from snapshots join clusters c on c.id = cluster_id, jsonb_array_elements(content) it,
    lateral (select it -> 'properties' ->> 'Flags' as flags) f
where part = 'reservations' and not c.retired and it ->> 'name' not like 'purser-%'
    and flags like '%MAINT%' and flags ~ '(ALL|PART)_NODES';

create table announcements (
    id        integer generated always as identity primary key,
    title     text not null,
    details   text not null,
    is_urgent boolean not null,
    starts_at timestamptz not null,
    -- Null until it is taken down.
    ends_at   timestamptz
);

-- A calendar program cannot sign in, so the address of a person's feed is its secret.
create table calendar_feeds (
    user_id integer primary key references users,
    hash    bytea not null unique
);
