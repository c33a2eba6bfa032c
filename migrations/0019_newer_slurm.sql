-- What newer releases of Slurm need: resized runs whose rows have starts of their own, refused
-- jobs that were launched all the same, and exact billing weights.

-- `denied` stays false for a run that was launched despite its refusal.
alter table runs
    add launched boolean not null default false,
    add ran_despite_refusal boolean not null default false,
    add seen_sizes jsonb;

-- A later row of a resized run that was booked by itself, before the row ahead of it was known.
-- Its entries stay under its id and add up to nothing. Only such a run may be deleted.
create table joined_runs (
    id     bigint primary key,
    run_id bigint not null
);
create index on joined_runs (run_id);

create function refuse_unless_joined() returns trigger language plpgsql as $$
begin
    if exists (select from deleted where id not in (select id from joined_runs)) then
        raise restrict_violation using message = 'DELETE on runs is refused: the ledger only grows';
    end if;
    return null;
end $$;

drop trigger only_grows on runs;
create trigger only_grows before truncate on runs
    for each statement execute function refuse_change();
create trigger only_joined_runs_go after delete on runs referencing old table as deleted
    for each statement execute function refuse_unless_joined();

-- The portal books these again before it does anything else.
create table runs_to_mend (
    run_id bigint primary key
);
insert into runs_to_mend select id from runs where segments @> '[{"state": "RESIZING"}]';

update partitions set weights = jsonb_build_object(
    'list', format('CPU=%s,Mem=%sG,GRES/gpu=%s',
        trim_scale((weights -> 'cpu')::numeric / 1000),
        trim_scale((weights -> 'memory_gib')::numeric / 1000),
        trim_scale((weights -> 'gpu')::numeric / 1000)),
    'rule', case when (weights -> 'max_tres')::boolean then 'max_tres' else 'sum' end)
where weights is not null;

-- `billing` is that of so many nodes together: one node's may be less than 1.
alter table reservation_blocks add billed_nodes bigint not null default 1 check (billed_nodes > 0);
