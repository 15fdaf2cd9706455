-- Statements that run before this build's functions are known to be there.

-- name: SCHEMA_EXISTS
select exists (select from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
               where n.nspname = 'weir' and c.relname = 'migrations');

-- name: SCHEMA_VERSION
select coalesce(max(version), 0) from weir.migrations;

-- name: INSTALLED_BUILD
-- Whose functions are installed, and whether that release is before (-1), the same as (0) or after (1) release $2.
select build, array_to_string(release, '.'), (release > own)::integer - (release < own)::integer
from weir.migrations, cast(string_to_array($2, '.') as integer[]) own
where version = $1;

-- name: BEGIN_MIGRATION
-- The lock's key is "weir" in ASCII. What is made belongs to the owner of the tables, whoever migrates.
begin isolation level read committed;
set local lock_timeout = '30s';
set local statement_timeout = 0;
set local check_function_bodies = off;
select pg_advisory_xact_lock(2003134834, 0);
select set_config('role', pg_get_userbyid(c.relowner), true)
from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
where n.nspname = 'weir' and c.relname = 'migrations' and pg_has_role(c.relowner, 'member');

-- name: END_MIGRATION
set local role to default;

-- name: CREATE_SCHEMA
-- CREATE SCHEMA IF NOT EXISTS needs a grant on the database even when an administrator has made the schema.
do $$ begin
    if not exists (select from pg_catalog.pg_namespace where nspname = 'weir') then
        create schema weir;
    end if;
end $$;

-- name: REMOVE_FUNCTIONS
-- Every batch of every release reads the table first, and weir.enqueue the view. So none of them runs across a migration.
lock table weir.installation, weir.inbox;
do $$
declare
    obsolete regprocedure;
begin
    for obsolete in
        select p.oid from pg_catalog.pg_proc p
        where p.pronamespace = 'weir'::regnamespace and starts_with(p.proname, 'internal_')
    loop
        execute format('drop function %s', obsolete);
    end loop;
end $$;

-- name: RECORD_MIGRATION
insert into weir.migrations (version) values ($1);
