-- The policy lab's experiments. Each row is also its background work.

create table experiments (
    id         integer generated always as identity primary key,
    actor_id   integer not null references users,
    cluster_id integer not null references clusters,
    -- `Question` and `Comparison` of the domain crate.
    question   jsonb not null,
    comparison jsonb,
    failure    text,
    state      text not null default 'queued'
                   check (state in ('queued', 'running', 'done', 'failed', 'cancelled')),
    percent    integer not null default 0,
    created_at timestamptz not null,
    -- A worker renews this while it runs. Once it is old another takes over, as the next attempt.
    alive_at   timestamptz,
    attempt    integer not null default 0,
    constraint done_has_a_comparison check ((state = 'done') = (comparison is not null))
);

-- However many servers there are, the lab takes one core of one of them.
create unique index one_experiment_at_a_time on experiments (state) where state = 'running';
