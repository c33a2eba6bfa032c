-- The one test of whose jobs someone sees, within the projects that they see. Its last two
-- arguments come from a permit.
create function shows_job(project integer, owner integer, only_own_in integer[], reader integer)
    returns boolean immutable
    return cardinality(only_own_in) = 0 or project <> all(only_own_in) or owner = reader;
