-- One spelling for each funder, and caps that follow into the next period.

update projects p set funder = usual.funder
from (
    select distinct on (lower(funder)) funder from projects where funder is not null
    group by funder order by lower(funder), count(*) desc, min(id)) usual
where lower(p.funder) = lower(usual.funder) and p.funder <> usual.funder;

update user_roles r set funder = p.funder
from projects p where lower(p.funder) = lower(r.funder) and p.funder <> r.funder;

-- In the database, because a funder arrives by a project's settings, the API and an approval.
create function spell_funder() returns trigger language plpgsql as $$
begin
    new.funder = coalesce(
        (select funder from projects where id <> new.id
            and regexp_replace(lower(funder), '\s+', ' ', 'g')
                = regexp_replace(lower(new.funder), '\s+', ' ', 'g') limit 1),
        new.funder);
    return new;
end $$;

create trigger funders_have_one_spelling before insert or update of funder on projects for each row
    when (new.funder is not null) execute function spell_funder();

-- `later` is the next allocation for some of the partitions of `earlier`, perhaps after a gap.
create view successions as
select e.id as earlier, l.id as later
from allocations e
join allocations l on (l.project_id, l.resource) = (e.project_id, e.resource)
    and l.starts_at >= e.ends_at and l.pool && e.pool
where not e.cancelled and not l.cancelled and not exists (
    select from allocations m
    where (m.project_id, m.resource) = (e.project_id, e.resource) and not m.cancelled
        and m.starts_at >= e.ends_at and m.ends_at <= l.starts_at and m.pool && (e.pool * l.pool));

-- A member may lift a cap that they gave themselves, but no other of their own.
alter table member_totals add is_cap_self_imposed boolean not null default false;

-- Periods that are granted and have not begun get the caps that they missed. Lifting a cap leaves
-- the member's row, so none that was lifted comes back.
insert into standing_caps
select later, cap, basis_points
from successions join standing_caps on allocation_id = earlier join allocations a on a.id = later
where starts_at > now()
    and not exists (select from member_totals where allocation_id = later and cap is null)
on conflict do nothing;

insert into member_totals (allocation_id, user_id, cap, cap_basis_points)
select later, user_id,
    case when cap_basis_points is null then cap else share_of(a, cap_basis_points) end, cap_basis_points
from successions join member_totals on allocation_id = earlier join allocations a on a.id = later
where starts_at > now() and cap is not null
on conflict do nothing;
