-- Notices, the audit log and the history of tickets and reservations hold messages: a kind and its
-- values, which the portal words when it shows them. A sentence that is already stored becomes a
-- JSON string, and is shown as it is. Only those whose values the portal needs are taken apart.

create function pg_temp.taken_apart(sentence text, pattern text, kind text, names text[]) returns jsonb
    return (select jsonb_build_object('kind', kind) || jsonb_object(names, found)
        from regexp_match(sentence, pattern) found where found is not null);

drop trigger only_loses_names on journal;
alter table journal alter action type jsonb using coalesce(
    pg_temp.taken_apart(action, '^Set the full name of (\S+) to (.+)$', 'full_name_set', '{user,full_name}'),
    pg_temp.taken_apart(action, '^Set the address of (\S+) to (.+)$', 'address_set', '{user,address}'),
    pg_temp.taken_apart(action, '^Confirmed their address (.+)$', 'address_confirmed', '{address}'),
    pg_temp.taken_apart(action, '^Connected (\S+) to the identity (.+) of (\S+)$', 'identity_connected',
        '{user,identity,issuer}'),
    to_jsonb(action));
create trigger only_loses_names before update on journal for each row
    when (to_jsonb(old) - 'action' <> to_jsonb(new) - 'action') execute function refuse_change();

alter table reservation_events alter what type jsonb using coalesce(
    pg_temp.taken_apart(what, '^Proposed instead: (.+)$', 'proposed', '{slot}'), to_jsonb(what));
drop function pg_temp.taken_apart;

-- The body of such a row is empty.
alter table ticket_messages add event jsonb;

drop view mailable_notices;
alter table notices alter subject type jsonb using to_jsonb(subject),
    alter body type jsonb using to_jsonb(body);
create view mailable_notices as
select n.id, n.user_id, u.email, n.topic, n.subject, n.body, n.link, n.created_at,
    coalesce(p.delivery = 'daily', false) as is_daily
from notices n
join users u on u.id = n.user_id
left join notice_preferences p on (p.user_id, p.topic) = (n.user_id, n.topic)
where n.awaits_mail and u.email is not null and u.email_verified and not u.retired
    and p.delivery is distinct from 'never';

-- Whether each word is in a message's values, or in the wording of one of its kinds.
create function message_has_words(message jsonb, words text[], wordings jsonb) returns boolean
language plpgsql immutable as $$
declare
    whole text = '';
    part jsonb;
    word text;
begin
    if jsonb_typeof(message) = 'string' then
        whole = lower(message #>> '{}');
    else
        for part in select jsonb_path_query(message, 'strict $.** ? (@.type() == "string")') loop
            whole = whole || ' ' || lower(coalesce(wordings ->> (part #>> '{}'), '') || ' ' || (part #>> '{}'));
        end loop;
    end if;
    foreach word in array words loop
        if strpos(whole, lower(word)) = 0 then
            return false;
        end if;
    end loop;
    return true;
end $$;
