-- What people are told, and the mail that carries it.

create table notices (
    id         bigint generated always as identity primary key,
    user_id    integer not null references users,
    topic      text not null,
    key        text not null,
    subject    text not null,
    body       text not null,
    link       text not null,
    created_at timestamptz not null,
    unique (user_id, key)
);

create table outbox (
    id         bigint generated always as identity primary key,
    recipient  text not null,
    subject    text not null,
    body       text not null,
    link       text,
    created_at timestamptz not null
);
