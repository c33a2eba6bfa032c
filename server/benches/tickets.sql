-- Adds 100,000 made-up tickets over five years to the demo's database, with 300,000 messages of 50
-- words. Words follow Zipf's law: w1 is in every ticket, and w20000 in a few dozen. The newest
-- 2,000 tickets are not resolved.

select setseed(0.5);
-- The portal would otherwise be busy resolving those that wait.
update settings set value = jsonb_set(value::jsonb, '{resolve_after_days}', 'null') where name = 'desk';
drop index tickets_all_words_idx, tickets_pairs_idx;

create temporary table paragraphs as
select n, body, to_tsvector('english', body) as words
from (select n, string_agg('w' || floor(power(30000, random())), ' ') as body
    from generate_series(0, 29999) n, generate_series(1, 50) group by n) texts;
create index on paragraphs (n);

create temporary table made as
select 1000 + n as id, now() - (100000 - n) * interval '26 minutes' as at,
    case when n <= 98000 then 'resolved' when n % 3 = 0 then 'waiting' else 'open' end as state,
    people[1 + n % cardinality(people)] as asker, case when n % 4 > 0 then robin end as assignee,
    floor(random() * 30000)::int as question, floor(random() * 30000)::int as note,
    floor(random() * 30000)::int as answer
from generate_series(1, 100000) n,
    (select array_agg(distinct user_id) as people from memberships) m,
    (select id as robin from users where name = 'robin') r;

insert into tickets (id, subject, requester_id, askers, state, assignee_id, cause, created_at,
    updated_at, resolved_at, due_at, missed_at, worked_seconds, first_response_seconds, words, all_words)
overriding system value
select id, left(q.body, 40), asker, array[asker], state, assignee,
    (array['timeout', 'out-of-memory', 'disk-quota', null, null, null, null])[1 + id % 7], at, at,
    case when state = 'resolved' then at end, due, due,
    id % 90000, id % 30000, q.words || a.words, q.words || a.words || n.words
from made join paragraphs q on q.n = question join paragraphs a on a.n = answer
join paragraphs n on n.n = note,
    lateral (select case when state = 'open' then at + interval '9 days' end as due) target
order by id;

insert into ticket_messages (ticket_id, author_id, by_staff, by_mail, internal, is_event, body, created_at)
select id, case when step = 1 then asker else coalesce(assignee, 0) end, step > 1, false, step = 2,
    false, body, at
from made, unnest(array[question, note, answer]) with ordinality part (n, step) join paragraphs using (n);

set maintenance_work_mem = '256MB';
create index on tickets using gin (all_words);
create index on tickets using gin (pairs);
vacuum analyze tickets, ticket_messages;
