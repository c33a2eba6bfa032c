-- Copies the centre's people, projects, allocations and open requests into ColdFront's tables.
set search_path = coldfront, public;

insert into auth_user (id, username, password, first_name, last_name, email, is_superuser, is_staff, is_active, date_joined)
select id, name, '', name, name, name || '@example.org', name = 'boss', name = 'boss', true, now() from users where id > 0;
insert into user_userprofile (user_id, is_pi)
select id, id in (select user_id from memberships where is_lead) from auth_user;

insert into project_project (id, title, description, pi_id, status_id, field_of_science_id,
    force_review, requires_review, project_code, institution, created, modified)
select distinct on (p.id) p.id, title, title, user_id, (select id from project_projectstatuschoice where name = 'Active'),
    (select min(id) from field_of_science_fieldofscience), false, true, '', 'None', now(), now()
from projects p join memberships on project_id = p.id and is_lead;
insert into project_projectuser (project_id, user_id, role_id, status_id, enable_notifications, created, modified)
select project_id, user_id,
    (select id from project_projectuserrolechoice where name = case when is_lead then 'Manager' else 'User' end),
    (select id from project_projectuserstatuschoice where name = 'Active'), true, now(), now()
from memberships where project_id in (select id from project_project);

-- A request is an allocation that is still new.
create temporary table copied as
select id, project_id, resource, starts_at, ends_at, credit / 60 as hours, debit / 60 as used, 'Active' as status
from allocations
union all
select 1000000 + id, project_id, 'cpu', null, null, null, null, 'New' from requests;

insert into resource_resource (name, description, resource_type_id, is_available, is_public, is_allocatable,
    requires_payment, created, modified)
select distinct resource, resource, (select id from resource_resourcetype where name = 'Cluster'), true, true, true,
    false, now(), now()
from copied;
insert into allocation_allocation (id, project_id, start_date, end_date, status_id, quantity, justification,
    is_locked, is_changeable, created, modified)
select id, project_id, starts_at, ends_at, (select id from allocation_allocationstatuschoice where name = status),
    1, 'For the benchmark', false, true, now(), now()
from copied;
insert into allocation_allocation_resources (allocation_id, resource_id)
select id, (select id from resource_resource where name = resource) from copied;
insert into allocation_allocationuser (allocation_id, user_id, status_id, created, modified)
select id, user_id, (select id from allocation_allocationuserstatuschoice where name = 'Active'), now(), now()
from copied join memberships using (project_id);
insert into allocation_allocationattribute (id, allocation_id, value, allocation_attribute_type_id, created, modified)
select id, id, hours, (select id from allocation_allocationattributetype where name = 'Core Usage (Hours)'), now(), now()
from copied where status = 'Active';
insert into allocation_allocationattributeusage (allocation_attribute_id, value, created, modified)
select id, used, now(), now() from copied where status = 'Active';

do $$
declare
    one regclass;
begin
    for one in select oid from pg_class where relnamespace = 'coldfront'::regnamespace and relkind = 'r' loop
        execute 'analyze ' || one;
    end loop;
end $$;
