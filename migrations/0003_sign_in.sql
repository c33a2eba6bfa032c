-- Secrets are stored as SHA-256 hashes: they are long and random, so a fast hash is enough.

create table api_tokens (
    id           integer generated always as identity primary key,
    user_id      integer not null references users,
    name         text not null,
    hash         bytea not null unique,
    created_at   timestamptz not null,
    last_used_at timestamptz
);
create index on api_tokens (user_id);

-- A one-time link that sets a password. Without a user it creates the first admin.
create table sign_in_links (
    hash       bytea primary key,
    user_id    integer references users,
    expires_at timestamptz not null
);

-- Recent attempts, by the name tried and by the address that tried it.
create table sign_in_attempts (
    subject  text primary key,
    since    timestamptz not null,
    attempts integer not null
);

-- The table that tower-sessions-sqlx-store reads.
create table sessions (
    id          text primary key,
    data        bytea not null,
    expiry_date timestamptz not null
);
