-- Slurm records a refused run as cancelled, so its state does not find it.
create index runs_that_were_refused on runs (started_at, id) where denied;
