-- Requests for credit, and who funds a project.

alter table projects add funder text, add grant_number text;
-- An auditor with a funder reads only that funder's projects.
alter table user_roles add funder text
    constraint only_an_auditor_has_a_funder check (funder is null or role = 'auditor');
