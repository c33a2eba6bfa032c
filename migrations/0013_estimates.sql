-- What each cluster's past waits have taught, and how the estimates turned out.

create table wait_models (
    cluster_id integer primary key references clusters,
    -- A server that begins to train moves this on, so that no other does the same.
    due_at     timestamptz not null,
    -- The newest run at the last training. Many more after it are an import, worth learning from.
    newest_run bigint not null default 0,
    version    integer,
    trained_at timestamptz,
    models     text
);

-- Made when a job is first seen waiting, and never changed, but for Slurm's guess coming late.
create table wait_estimates (
    cluster_id   integer not null references clusters,
    -- A task of an array gets an id of its own only as it starts. It has the array's id here, and
    -- its label, such as 16_3. That of any other job is empty.
    job_id       bigint not null,
    label        text not null,
    submitted_at timestamptz not null,
    seen_at      timestamptz not null,
    -- Seconds from `seen_at`.
    p50          integer not null,
    p90          integer not null,
    slurm_start  timestamptz,
    primary key (cluster_id, job_id, submitted_at, label)
);
create index on wait_estimates (seen_at);
