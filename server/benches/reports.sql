-- Fills a new portal's database with ten million made-up jobs, to time reports and alerts:
-- three years, 2,000 projects with 4,000 current allocations, and 6,000 users.
-- It writes no entries, so the result is of no use to `purser audit`.

insert into clusters (name, mode) values ('big', 'enforce');
insert into partitions (cluster_id, name, resource, confirmed, hardware)
select 1, 'p' || n, case when n = 4 then 'gpu' else 'cpu' end, true,
    '{"nodes": 4000, "cores_per_node": 64, "gpus_per_node": 4, "memory_gib_per_node": 256}'
from generate_series(1, 4) n;
insert into benchmark_scores select id, 10000 + id * 1500 from partitions;
insert into projects (name, funder) select 'project' || n, 'funder' || n % 12 from generate_series(1, 2000) n;
insert into users (id, name) select 1000 + n, 'user' || n from generate_series(0, 5999) n;
insert into memberships select 1 + n / 3, 1000 + n, n % 3 = 0 from generate_series(0, 5999) n;
insert into allocations (project_id, resource, category, starts_at, ends_at, credit, debit)
select 1 + n / 2, case n % 2 when 0 then 'cpu' else 'gpu' end,
    (array['startup', 'education', 'research'])[1 + n / 2 % 3],
    current_date - 1100, current_date + 10 + n / 2 % 350, 100000000, n * 7919::bigint % 100 * 1000000
from generate_series(0, 3999) n;

-- Ten jobs in a row are one user's on one partition, as arrays and sweeps are.
insert into runs (cluster_id, job_id, started_at, user_id, project_id, partition_id, submitted_at,
    cpus, gpus, segments, denied, refund_granted, state, standing, allocation_id,
    partition_factor, qos_factor, held, charged, refunded)
select 1, n, start, 1000 + person, 1 + person / 3, partition, start - make_interval(secs => wait),
    cores, case when partition = 4 then 1 + cores / 16 end,
    jsonb_build_array(jsonb_build_object('state', 'COMPLETED', 'elapsed', elapsed, 'billing', cores)),
    false, 0, 'COMPLETED', 'booked', 1 + person / 3 * 2 + partition / 4, 1000, 1000, 0,
    (cores * elapsed + 59) / 60, 0
from generate_series(1, 10000000) n, lateral (select
    current_date - 1095 + make_interval(secs => n * 946::bigint / 100) as start,
    (hashint4(n / 10) & 2147483647) % 6000 as person,
    1 + (hashint4(-n / 10) & 3) as partition,
    1 << (hashint4(n / 5) & 65535) % 11 as cores,
    (hashint4(n) & 2147483647) % 43200 as elapsed,
    (hashint4(-n) & 2147483647) % 20000 as wait) made_up;

insert into daily_usage
select project_id, (started_at at time zone 'UTC')::date, user_id, partition_id, standing,
    allocation_id, count(*), sum(charged), 0
from runs group by 2, 1, 3, 4, 5, 6 order by 2;
vacuum analyze;
