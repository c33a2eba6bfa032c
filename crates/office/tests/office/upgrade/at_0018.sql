-- Rows as they are stored at migration 0018. Job 1 was shrunk on Slurm 24.11, and its parts are two
-- runs. Job 3 still runs.
insert into clusters (name) values ('lab');
insert into users (name) values ('ada');
insert into projects (name) values ('astro');
insert into memberships (project_id, user_id) values (1, 1);
insert into partitions (cluster_id, name, resource, confirmed, weights)
values (1, 'cpu', 'cpu', true, '{"cpu": 1000, "memory_gib": 31, "gpu": 0, "max_tres": true}');
insert into allocations (project_id, resource, category, starts_at, ends_at, pool, credit, granted, held, debit)
values (1, 'cpu', 'research', '2030-01-01Z', '2031-01-01Z', '{(,)}', 60000, 60000, 3000, 750);
insert into member_totals (allocation_id, user_id, held, debit) values (1, 1, 3000, 750);
insert into daily_usage (project_id, day, user_id, partition_id, standing, allocation_id, runs, charged, refunded)
values (1, '2030-03-01', 1, 1, 'booked', 1, 2, 750, 0);

insert into runs (id, job_id, started_at, hold_billing, hold_minutes, state, held, charged, segments,
    cluster_id, user_id, project_id, partition_id, denied, refund_granted, standing, allocation_id,
    partition_factor, qos_factor, refunded)
select nextval('runs_id_seq'), job, start::timestamptz, billing, minutes, state, held, charged, segments::jsonb,
    1, 1, 1, 1, false, 0, 'booked', 1, 1000, 1000, 0
from (values
    (1, '2030-03-01T08:00Z', 60, 30, 'RUNNING', 1200, 600,
        '[{"state": "RESIZING", "submit": 1898582400, "end": 1898583000, "billing": 60, "elapsed": 600}]'),
    (3, '2030-03-01T08:00Z', 60, 30, 'RUNNING', 1800, 0, '[]'),
    (1, '2030-03-01T08:10Z', null, null, 'COMPLETED', 0, 150,
        '[{"state": "COMPLETED", "submit": 1898583000, "end": 1898583300, "billing": 30, "elapsed": 300}]')
) r (job, start, billing, minutes, state, held, charged, segments);

insert into entries (kind, amount, user_id, run_id, reason, allocation_id, actor_id, happened_at, booked_at)
select *, 1, 0, '2030-03-01T08:00Z', '2030-03-01T08:00Z'
from (values
    ('grant', 60000, null, null, 'Award'),
    ('hold', 1800, 1, 1, 'Job started'),
    ('hold', 1800, 1, 2, 'Job started'),
    ('hold', -600, 1, 1, 'Job resized'),
    ('charge', 600, 1, 1, 'Job resized'),
    ('charge', 150, 1, 3, 'Job ended')
) e;
