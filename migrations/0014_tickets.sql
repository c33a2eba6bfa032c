-- The help desk.

-- PostgreSQL takes netcdf/4.7 and 4711.batch for one word each, and <jobid> for none. Joined by _,
-- the parts are words, and a query for the whole is a phrase.
create function in_parts(words text) returns text
    language sql immutable return regexp_replace(words, '[/.<>@]|(?<=\w)-', '_', 'g');

-- An index of words does not know their order, so a rare phrase of common words would be looked for
-- in most tickets. Each two neighbours are indexed too, by a short hash.
create function pairs_of(words text[]) returns integer[] language sql immutable
    return array(select hashtext(words[n - 1] || ' ' || words[n]) & 262143
        from generate_series(2, cardinality(words)) n);

create function word_pairs(words tsvector) returns integer[] language sql immutable
    return pairs_of(array(select lexeme from unnest(words), unnest(positions) place order by place));

-- Those that every match has. Null if there are none.
create function required_pairs(query tsquery) returns integer[] language sql immutable
    return (select array_agg(pair)
        from string_to_table(querytree(query), ' & ') phrase,
            unnest(pairs_of(regexp_split_to_array(translate(phrase, '''', ''), ' <\S+> '))) pair
        where querytree(query) !~ '[|(]');

create table tickets (
    id                     bigint generated always as identity primary key,
    subject                text not null,
    requester_id           integer references users,
    -- Of someone without an account, who takes part by mail.
    address                text,
    -- The requester, and those of the tickets merged into it. Whatever their role, they see no
    -- internal note.
    askers                 integer[] not null,
    copies                 integer[] not null default '{}',
    project_id             integer references projects,
    shared                 boolean not null default false,
    state                  text not null default 'open' check (state in ('open', 'waiting', 'resolved')),
    priority               text not null default 'normal',
    category               text not null default 'other',
    cause                  text,
    assignee_id            integer references users,
    tags                   text[] not null default '{}',
    merged_into            bigint references tickets,
    created_at             timestamptz not null,
    -- Of the last thing that its requester could see.
    updated_at             timestamptz not null,
    resolved_at            timestamptz,

    -- The desk's clock, in working seconds. It runs while the ticket is open.
    worked_seconds         bigint not null default 0,
    running_since          timestamptz,
    -- What the clock showed at the oldest message that has no answer.
    owed_from              bigint,
    due_at                 timestamptz,
    -- The last target that the desk was told it had missed.
    missed_at              timestamptz,
    first_response_seconds bigint,

    -- What its requester may search, and the same with the internal notes.
    words                  tsvector not null default '',
    all_words              tsvector not null default '',
    pairs                  integer[] not null generated always as (word_pairs(all_words)) stored,

    constraint someone_asked check (requester_id is not null or address is not null),
    constraint shared_with_a_project check (project_id is not null or not shared)
);
-- The desk's search reads it row after row, so it stays in the row.
alter table tickets alter all_words set storage main;
create index on tickets (updated_at, id);
create index on tickets (created_at);
create index on tickets (due_at) where state <> 'resolved';
create index on tickets (project_id) where shared;
create index on tickets (requester_id);
create index on tickets (address) where address is not null;
create index on tickets using gin (askers);
create index on tickets using gin (copies);
create index on tickets using gin (tags);
create index on tickets using gin (all_words);
create index on tickets using gin (pairs);
create index on notices (link) where read_at is null;

create table ticket_messages (
    id         bigint generated always as identity primary key,
    ticket_id  bigint not null references tickets,
    author_id  integer references users,
    -- The From of a mail that nothing vouches for.
    address    text,
    by_staff   boolean not null,
    by_mail    boolean not null,
    internal   boolean not null,
    -- A line of the ticket's history, which nobody wrote.
    is_event   boolean not null,
    body       text not null,
    quoted     text,
    details    jsonb,
    facts      jsonb,
    retry_key  text,
    created_at timestamptz not null
);
create index on ticket_messages (ticket_id, id);
create index on ticket_messages (author_id, retry_key) where retry_key is not null;

create table ticket_files (
    id         bigint generated always as identity primary key,
    -- Null until its message is sent.
    message_id bigint references ticket_messages,
    owner_id   integer references users,
    -- The form that it waits for.
    draft      text,
    name       text not null,
    content    bytea not null,
    created_at timestamptz not null
);
create index on ticket_files (message_id);
create unique index on ticket_files (owner_id, draft, name) where message_id is null;

-- Each mail that the desk has taken, so that a second copy and a reply can be recognized.
create table desk_mail (
    mail_id     text primary key,
    message_id  bigint not null references ticket_messages,
    sender      text not null,
    fingerprint bytea not null,
    received_at timestamptz not null
);
create index on desk_mail (sender, received_at);
create index on desk_mail (message_id);

create table articles (
    id         bigint generated always as identity primary key,
    title      text not null,
    body       text not null,
    cause      text,
    updated_at timestamptz not null,
    words      tsvector not null generated always as (
        setweight(to_tsvector('english', in_parts(title)), 'A')
            || to_tsvector('english', in_parts(body))) stored
);

create table canned_replies (
    id    bigint generated always as identity primary key,
    title text not null unique,
    body  text not null
);

create table saved_ticket_filters (
    id      bigint generated always as identity primary key,
    user_id integer not null references users,
    name    text not null,
    filter  jsonb not null,
    unique (user_id, name)
);

create function words_in_common(a tsvector, b tsvector) returns integer
    language sql immutable return length(a) - length(ts_delete(a, tsvector_to_array(b)));

-- Without the words that nearly every question has.
create function telling_words(question text) returns tsvector
    language sql immutable return ts_delete(to_tsvector('english', in_parts(question)),
        '{job,slurm,help,error,problem,pleas,thank,run,work,use,get,cluster,hello,hi}'::text[]);

-- The headers of a letter that can be answered. They hold a pass, so they are wiped with its text.
alter table outbox add conversation jsonb constraint finished_letters_hold_no_pass
    check (state in ('waiting', 'refused') or conversation is null);
