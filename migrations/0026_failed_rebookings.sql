-- A rebooking that fails is set aside until `retry_at`, so that the others go on.
alter table rebookings
    add failure  text,
    add retry_at timestamptz;

-- Each hold asks whether its project has one.
create index on rebookings (project_id);
