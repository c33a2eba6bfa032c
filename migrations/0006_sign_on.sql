-- Signing on through an identity provider, and second factors.

-- Verified: an admin entered it, a provider vouched for it, or a link sent to it was followed.
alter table users add email text, add email_verified boolean not null default false;
create index on users (lower(email)) where email_verified;

-- One row: the ways in which people may sign in.
create table sign_in_policy (
    is_the_one    boolean primary key default true check (is_the_one),
    local_sign_in boolean not null default true,
    staff_totp    boolean not null default false,
    -- `Provider` of the service crate.
    provider      jsonb,
    client_secret text,
    constraint there_is_a_way_in check (local_sign_in or provider is not null)
);
insert into sign_in_policy default values;

-- Who someone is at a provider. Names and addresses there can change hands; a subject cannot.
create table identities (
    id           integer generated always as identity primary key,
    issuer       text not null,
    subject      text not null,
    user_id      integer not null references users,
    created_at   timestamptz not null,
    last_used_at timestamptz not null,
    unique (issuer, subject),
    unique (user_id, issuer)
);

alter table sign_in_links
    add kind text not null default 'password' check (kind in ('password', 'reset', 'address')),
    -- Where the link was mailed to.
    add email text;

create table second_factors (
    user_id        integer primary key references users,
    -- Base32. Codes are computed from it, so it cannot be hashed.
    secret         text not null,
    -- The 30-second step of the last code that was accepted: no code works twice.
    last_step      bigint not null,
    recovery_codes bytea[] not null
);

-- The audit log shows these beside the journal.
create index on entries (booked_at, id) where kind in ('grant', 'transfer', 'opening', 'refund');
