-- What projects keep on the file systems, day by day.

create table file_systems (
    name       text primary key,
    is_charged boolean not null default true,
    -- The age at which its files are purged, for the warning.
    purge_days integer not null default 90 check (purge_days > 0)
);

create table storage_readings (
    project_id       integer not null references projects,
    day              date not null,
    file_system      text not null references file_systems,
    used_bytes       bigint not null check (used_bytes >= 0),
    quota_bytes      bigint check (quota_bytes >= 0),
    near_purge_bytes bigint check (near_purge_bytes >= 0),

    -- What is booked for it. Nothing, until an allocation covers the day.
    allocation_id    integer references allocations,
    charged          bigint not null default 0 check (charged >= 0),
    primary key (project_id, day, file_system),
    check (allocation_id is not null or charged = 0)
);
create index on storage_readings (allocation_id, day);
