-- Tokens that exist keep all their rights, for ever.
alter table api_tokens
    add scope text not null default 'full' check (scope in ('full', 'read', 'mail')),
    add expires_at timestamptz,
    -- The admin who made it for another person, and so has seen it.
    add made_by integer references users;
alter table sign_in_links add made_by integer references users;
alter table device_logins add read_only boolean not null default false;

-- What signs the desk's reply addresses. There are several only if the key of one was missing.
create table desk_secrets (
    id     integer generated always as identity primary key,
    secret text not null
);
with moved as (delete from settings where name = 'desk_secret' returning value)
insert into desk_secrets (secret) select value from moved;

-- The one-time links of waiting letters, apart so that backups can leave them out. A server seals
-- these and the desk's secret when it starts.
create table outbox_links (
    letter_id bigint primary key references outbox on delete cascade,
    link      text not null
);
alter table outbox add has_secret_link boolean not null default false;
insert into outbox_links
select id, link from outbox where link ~ '^/(welcome|account/email|invitations)/';
update outbox set link = null, has_secret_link = true where id in (select letter_id from outbox_links);

create function wipe_outbox_link() returns trigger language plpgsql as $$
begin
    delete from outbox_links where letter_id = new.id;
    return null;
end $$;
create trigger finished_letters_hold_no_link after update of state on outbox for each row
    when (new.has_secret_link and new.state in ('sent', 'dropped')) execute function wipe_outbox_link();

-- Sessions of strangers are told by how soon they end.
create index on sessions (expiry_date);
delete from sessions where position('signed_in' in data) = 0;
delete from calendar_feeds where user_id in (select id from users where retired);
