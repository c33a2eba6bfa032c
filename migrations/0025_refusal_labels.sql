-- The id as Slurm prints it, such as 16_3, where that is not the raw id.
alter table failures add column label text;
update failures f set label = r.label from runs r
where (r.cluster_id, r.job_id, r.started_at) = (f.cluster_id, f.job_id, f.started_at) and r.label is not null;
create index on failures (label text_pattern_ops) where label is not null;
