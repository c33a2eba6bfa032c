-- What leads manage: members, their caps, and with the site's leave the accounts in Slurm.

alter table projects
    -- As in a class: only its leads and the centre's staff see another member's jobs.
    add private_jobs boolean not null default false,
    -- Whether its Slurm account follows the portal, on the clusters that allow it.
    add managed boolean not null default false;

-- A delegate leads on the lead's behalf, and cannot change who leads.
alter table memberships add is_delegate boolean not null default false
    check (is_lead or not is_delegate);

-- The clusters whose agents may change the accounts of managed projects.
create table following_clusters (
    cluster_id integer primary key references clusters
);

-- Slurm's associations no longer decide who is a member of these.
create view portal_owned_projects as
    select id from projects where managed and exists (select from following_clusters);

-- A membership that begins when someone of this user name or verified address appears.
create table invitations (
    id         integer generated always as identity primary key,
    project_id integer not null references projects,
    user_name  text,
    email      text,
    full_name  text,
    -- Of the secret in the mailed link, with which it can be taken up under any name.
    hash       bytea not null unique,
    actor_id   integer not null references users,
    expires_at timestamptz not null,
    check (user_name is not null or email is not null),
    unique nulls not distinct (project_id, user_name, email)
);

-- A cap that is a share follows the credit. `cap` always holds the amount, for the holds to read.
alter table member_totals add cap_basis_points integer check (cap_basis_points between 0 and 10000);

create function share_of(allocation allocations, basis_points integer) returns bigint
    immutable return div(
        greatest(allocation.credit + allocation.expired + allocation.carried_out, 0)::numeric
            * basis_points, 10000);

create function follow_credit() returns trigger language plpgsql as $$
begin
    update member_totals set cap = share_of(new, cap_basis_points)
    where allocation_id = new.id and cap_basis_points is not null;
    return null;
end $$;

create trigger shares_follow_credit after update on allocations for each row
    when (old.credit + old.expired + old.carried_out <> new.credit + new.expired + new.carried_out)
    execute function follow_credit();

create index users_by_verified_address on users (lower(email)) where email_verified;

-- The cap that each new member who does not lead starts with.
create table standing_caps (
    allocation_id integer primary key references allocations,
    cap           bigint,
    basis_points  integer,
    check ((cap is null) <> (basis_points is null))
);

-- In the database, because members arrive by many ways: a lead, an invitation, a snapshot, a job.
create function cap_newcomer() returns trigger language plpgsql as $$
begin
    insert into member_totals as m (allocation_id, user_id, cap, cap_basis_points)
    select a.id, new.user_id, coalesce(s.cap, share_of(a, basis_points)), basis_points
    from standing_caps s join allocations a on a.id = allocation_id
    where a.project_id = new.project_id
    on conflict (allocation_id, user_id) do update
    set cap = excluded.cap, cap_basis_points = excluded.cap_basis_points where m.cap is null;
    return null;
end $$;

create trigger newcomers_are_capped after insert on memberships for each row
    when (not new.is_lead) execute function cap_newcomer();
