-- Only the checks for runs that would be booked twice read this table.
alter table staged_runs drop account, drop partition, drop facts;

-- With the unit, the commonest causes of failure are again counted from the index alone.
drop index runs_that_went_wrong;
create index runs_that_went_wrong on runs (started_at)
    include (user_id, partition_id, state, exit_code, charged, unit)
    where state not in ('RUNNING', 'COMPLETED', 'CANCELLED') and not denied;
