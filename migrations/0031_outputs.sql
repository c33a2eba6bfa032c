alter table projects add field text, add members_checked_at timestamptz;

-- Research funding, not credit. The amount is in the currency's minor unit.
create table research_grants (
    id         integer generated always as identity primary key,
    project_id integer not null references projects,
    funder     text not null,
    number     text not null,
    starts_on  date not null,
    ends_on    date not null check (ends_on >= starts_on),
    currency   text,
    amount     bigint check ((amount is null) = (currency is null))
);
create unique index on research_grants (project_id, lower(funder), lower(number));

create table publications (
    id            integer generated always as identity primary key,
    project_id    integer not null references projects,
    doi           text,
    title         text check (doi is not null or title is not null),
    authors       text,
    venue         text,
    year          integer,
    month         integer,
    listed_on     date not null,
    -- When a title may next be asked for. Null once the service has answered.
    look_up_at    timestamptz,
    unique (project_id, doi)
);
create index on publications (look_up_at) where look_up_at is not null;
