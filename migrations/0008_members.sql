-- What leads manage.

-- As in a class: only its leads and the centre's staff see another member's jobs.
alter table projects add private_jobs boolean not null default false;
