-- What people are told, and the mail that carries it.

create table notices (
    id          bigint generated always as identity primary key,
    user_id     integer not null references users,
    topic       text not null,
    key         text not null,
    subject     text not null,
    body        text not null,
    link        text not null,
    created_at  timestamptz not null,
    read_at     timestamptz,
    -- Until it is put in the outbox, or found to be for the portal only.
    awaits_mail boolean not null default true,
    unique (user_id, key)
);
create index on notices (user_id, created_at, id);
create index on notices (user_id) where read_at is null;
create index on notices (created_at) where awaits_mail;

-- Without a row, a topic is mailed at once.
create table notice_preferences (
    user_id  integer not null references users,
    topic    text not null,
    delivery text not null check (delivery in ('at_once', 'daily', 'never')),
    primary key (user_id, topic)
);

create view mailable_notices as
select n.id, n.user_id, u.email, n.topic, n.subject, n.body, n.link, n.created_at,
    coalesce(p.delivery = 'daily', false) as is_daily
from notices n
join users u on u.id = n.user_id
left join notice_preferences p on (p.user_id, p.topic) = (n.user_id, n.topic)
where n.awaits_mail and u.email is not null and u.email_verified and not u.retired
    and p.delivery is distinct from 'never';

-- Where a balance stops jobs. Elsewhere a warning about it would be noise.
create view enforced_projects as
select p.id as project_id, c.id as cluster_id
from projects p
cross join clusters c
left join project_modes m on (m.cluster_id, m.project_id) = (c.id, p.id)
where coalesce(m.mode, c.mode) = 'enforce' and not (p.exempt or p.retired or c.retired);

-- What the alerts last saw of an allocation. Its own row is left to the holds.
create table allocation_watch (
    allocation_id    integer primary key references allocations,
    -- The highest threshold that it had reached, whether or not anyone was told.
    spent_percent    integer not null default 0,
    forecast_at      timestamptz,
    forecast_debit   bigint not null default 0,
    -- Its credit when people were told that this would not last.
    warned_at_credit bigint
);

create table expiry_warnings (
    project_id integer not null references projects,
    ends_at    timestamptz not null,
    days       integer not null,
    primary key (project_id, ends_at, days)
);

-- Refusals from before there were notices count as told.
alter table failures add told boolean not null default true;
alter table failures alter told set default false;
create index on failures (id) where enforced and not told;

-- The refusals that one person's latest notice stands for.
create table refusal_spells (
    user_id    integer not null references users,
    project_id integer not null references projects,
    cause      text not null,
    began_at   timestamptz not null,
    jobs       bigint not null,
    primary key (user_id, project_id, cause)
);

create table outbox (
    id              bigint generated always as identity primary key,
    recipient       text not null,
    -- Whose notices it carries. Null in a letter that someone asked for.
    user_id         integer references users,
    subject         text not null,
    body            text not null,
    -- May hold a one-time secret.
    link            text,
    -- Letters of one thread refer to the same root, so that mail programs group them.
    thread          text,
    -- The same at each attempt, so that a repeat after a crash can be recognized.
    message_id      text not null default gen_random_uuid(),
    -- An admin's test, which goes out while mail is off.
    is_test         boolean not null default false,
    created_at      timestamptz not null,
    state           text not null default 'waiting'
                    check (state in ('waiting', 'sent', 'refused', 'dropped')),
    attempts        integer not null default 0,
    next_attempt_at timestamptz,
    error           text,
    constraint finished_letters_are_wiped
        check (state in ('waiting', 'refused') or (body = '' and link is null))
);
create index on outbox (created_at, id);
create index on outbox (attempts, id) where state = 'waiting';
create index on outbox (created_at) where state in ('waiting', 'refused');
