-- name: SCHEMA_EXISTS
select exists (select from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = c.relnamespace
               where n.nspname = 'weir' and c.relname = 'migrations');

-- name: SCHEMA_VERSION
select coalesce(max(version), 0) from weir.migrations;

-- name: BEGIN_MIGRATION
-- The lock's key is "weir" in ASCII.
begin isolation level read committed;
set local lock_timeout = '30s';
set local statement_timeout = 0;
select pg_advisory_xact_lock(2003134834, 0);

-- name: CREATE_SCHEMA
-- CREATE SCHEMA IF NOT EXISTS needs a grant on the database even when an administrator has made the schema.
do $$ begin
    if not exists (select from pg_catalog.pg_namespace where nspname = 'weir') then
        create schema weir;
    end if;
end $$;
create table weir.migrations (version integer primary key, applied_at timestamptz not null default now());

-- name: RECORD_MIGRATION
insert into weir.migrations (version) values ($1);

-- name: GRANT_STATEMENTS
select format('grant usage on schema weir to %1$I;
               grant select, insert, update, delete on all tables in schema weir to %1$I;
               revoke all on weir.inbox, weir.migrations from %1$I;
               grant select on weir.migrations to %1$I;
               grant usage on all sequences in schema weir to %1$I;
               alter default privileges in schema weir grant select, insert, update, delete on tables to %1$I;
               alter default privileges in schema weir grant usage on sequences to %1$I', $1::text);
