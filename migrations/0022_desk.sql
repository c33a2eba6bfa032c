-- PostgreSQL's parser takes time by the square of the length of a_a_a_…, so a long run is cut
-- between two of its parts.
create or replace function in_parts(words text) returns text language sql immutable
    return regexp_replace(regexp_replace(words, '[/.<>@]|(?<=\w)-', '_', 'g'), '\S{63}_', '\& ', 'g');

-- No subscripts: each would walk the array from its start.
create or replace function pairs_of(words text[]) returns integer[] language sql immutable
    return array(select hashtext(word || ' ' || follower) & 262143
        from unnest(words[:cardinality(words) - 1], words[2:]) pairs (word, follower));

-- For mail and notices about someone who is not asking. `staff_roles` read every ticket.
create function reads_ticket(who integer, ticket bigint, staff_roles text[]) returns boolean
    language sql stable return exists (
        select from tickets named join tickets t on t.id = coalesce(named.merged_into, named.id)
        where named.id = ticket and (who = any(t.askers || t.copies)
            or (t.shared and exists (
                select from memberships where (project_id, user_id) = (t.project_id, who)))
            or exists (select from user_roles where user_id = who and role = any(staff_roles))));

-- What it takes to undo a merge.
create table ticket_merges (
    -- The line of history that tells of it.
    event_id  bigint primary key references ticket_messages on delete cascade,
    ticket_id bigint not null unique references tickets on delete cascade,
    into_id   bigint not null references tickets on delete cascade,
    messages  bigint[] not null,
    -- The tickets that had been merged into `ticket_id`.
    earlier   bigint[] not null,
    before    jsonb not null
);
create index on ticket_merges (into_id);

-- A mailed file is its sender's. Where that is nobody's verified address, a consultant may have
-- filed the ticket under the sender's account.
update ticket_files f set owner_id = coalesce(m.author_id,
    (select min(id) from users where lower(email) = m.address and email_verified having count(*) = 1),
    (select id from users join former_names on user_id = id where m.address = name || '@removed.invalid'),
    (select min(t.requester_id) from tickets t where t.address = m.address
        and (t.id = m.ticket_id or t.merged_into = m.ticket_id)
        and not exists (select from tickets guests where merged_into = t.id and address = m.address)))
from ticket_messages m where m.id = f.message_id and f.owner_id is null;
delete from ticket_files where owner_id in (select user_id from former_names);

update tickets set requester_id = askers[1] where requester_id is null and askers <> '{}';
update tickets set tags = array_remove(tags, 'spam') where state <> 'resolved' and 'spam' = any(tags);
update tickets set assignee_id = null where assignee_id not in (
    select id from users join user_roles on user_id = id
    where not retired and role in ('helpdesk', 'manager', 'admin'));
