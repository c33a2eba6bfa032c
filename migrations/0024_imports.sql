-- User names are one in any letter case, as they are in Slurm, and a removed member stays out.

-- A second account that was made under another spelling of a name. It keeps all that it has, and
-- only its exact spelling reaches it.
alter table users add is_second_spelling boolean not null default false;

update users set is_second_spelling = true where id not in (
    select distinct on (lower(name collate "C")) id from users
    order by lower(name collate "C"), name <> lower(name collate "C"), id);

-- Only ASCII is folded: Unicode would let the Kelvin sign pass for a k.
create unique index user_name_is_taken_in_any_case on users (lower(name collate "C"))
    where not is_second_spelling;

create function user_named(told text) returns integer stable return coalesce(
    (select id from users where name = told),
    (select id from users
        where lower(name collate "C") = lower(told collate "C") and not is_second_spelling));

-- Those who have left a project. Neither their jobs nor a file brings them back.
create table former_members (
    project_id integer not null references projects,
    user_id    integer not null references users,
    left_at    timestamptz,
    primary key (project_id, user_id)
);

insert into former_members
select project_id, user_id from daily_usage where user_id > 0
except select project_id, user_id from memberships;

create function remember_leavers() returns trigger language plpgsql as $$
begin
    if tg_op = 'DELETE' then
        insert into former_members values (old.project_id, old.user_id, now()) on conflict do nothing;
    else
        delete from former_members where (project_id, user_id) = (new.project_id, new.user_id);
    end if;
    return null;
end $$;

create trigger leavers_are_remembered after insert or delete on memberships
    for each row execute function remember_leavers();

create index on former_members (user_id);
