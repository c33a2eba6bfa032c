-- Tells the servers what has changed, so that open pages can follow. PostgreSQL delivers a
-- notification at the commit, and only once however often a transaction repeats it.
-- The arguments are the kind of change, and the column with its id. Without a column the id is 0.
create function announce_change() returns trigger language plpgsql as $$
declare
    id bigint := 0;
begin
    if tg_nargs > 1 then
        execute format('select ($1).%I', tg_argv[1]) into id using coalesce(new, old);
    end if;
    perform pg_notify('purser_changes', tg_argv[0] || ' ' || id);
    return null;
end $$;

-- Transactions that notify commit one at a time. Holds must not, so they announce afterwards.
create trigger announces_a_change after update on allocations for each row
    when (current_setting('application_name') <> 'purser holds' and old is distinct from new)
    execute function announce_change('allocation', 'id');
create trigger announces_a_new_one after insert on allocations for each row
    execute function announce_change('allocation', 'id');
create trigger announces_a_change after insert or update or delete on overdrafts for each row
    execute function announce_change('allocation', 'allocation_id');
create trigger announces_a_change after update of cap on member_totals for each row
    when (old.cap is distinct from new.cap)
    execute function announce_change('allocation', 'allocation_id');
create trigger announces_a_new_one after insert on member_totals for each row
    when (new.cap is not null) execute function announce_change('allocation', 'allocation_id');

create trigger announces_a_change after insert or update on snapshots for each row
    when (new.part in ('queue', 'nodes', 'reservations'))
    execute function announce_change('queue', 'cluster_id');

create trigger announces_a_change after insert or update of read_at on notices for each row
    execute function announce_change('notice', 'id');

create trigger announces_a_change after insert or update on requests for each row
    execute function announce_change('request', 'id');

create trigger announces_a_change after insert or update of state, revision on reservations
    for each row execute function announce_change('reservation', 'id');

-- A requester must not learn even when a note is written, so the desk's own changes are a kind apart.
create trigger announces_a_message after insert on ticket_messages for each row
    when (not new.internal) execute function announce_change('ticket', 'ticket_id');
create trigger announces_a_note after insert on ticket_messages for each row
    when (new.internal) execute function announce_change('triage', 'ticket_id');
create trigger announces_a_change after update on tickets for each row
    when ((old.subject, old.state, old.askers, old.copies, old.project_id, old.shared, old.merged_into)
        is distinct from (new.subject, new.state, new.askers, new.copies, new.project_id, new.shared, new.merged_into))
    execute function announce_change('ticket', 'id');
create trigger announces_triage after update on tickets for each row
    when ((old.priority, old.category, old.cause, old.assignee_id, old.tags, old.due_at)
        is distinct from (new.priority, new.category, new.cause, new.assignee_id, new.tags, new.due_at))
    execute function announce_change('triage', 'id');

-- One row for each event stream of a consultant who has a ticket open.
create table ticket_viewers (
    id        bigint generated always as identity primary key,
    ticket_id bigint not null references tickets on delete cascade,
    user_id   integer not null references users on delete cascade,
    seen_at   timestamptz not null
);
create trigger announces_triage after insert or delete on ticket_viewers for each row
    execute function announce_change('triage', 'ticket_id');

-- After these, a user's open streams have to prove again who they are. The id 0 stands for everyone.
create trigger announces_access after insert or update or delete on user_roles for each row
    execute function announce_change('access', 'user_id');
create trigger announces_access after insert or update of is_lead or delete on memberships for each row
    execute function announce_change('access', 'user_id');
create trigger announces_access after insert or delete on organisation_heads for each row
    execute function announce_change('access', 'user_id');
create trigger announces_access after update of hash, scope, expires_at or delete on api_tokens for each row
    execute function announce_change('access', 'user_id');
create trigger announces_access after insert or delete on second_factors for each row
    execute function announce_change('access', 'user_id');
create trigger announces_access after update of retired, sign_in_epoch on users for each row
    execute function announce_change('access', 'id');
create trigger announces_access after update of funder on projects for each row
    when (old.funder is distinct from new.funder) execute function announce_change('access');
create trigger announces_access after insert or update or delete on placements for each row
    execute function announce_change('access');
create trigger announces_access after update on sign_in_policy for each row
    when (old is distinct from new) execute function announce_change('access');
