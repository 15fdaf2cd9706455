-- name: SERVER_FACTS
select current_database(), current_user, current_setting('server_version'), current_setting('fsync')::boolean,
    least(current_setting('max_connections')::integer
              - case when r.rolsuper then 0 else current_setting('superuser_reserved_connections')::integer end,
          nullif(r.rolconnlimit, -1), nullif(d.datconnlimit, -1))
from pg_roles r, pg_database d
where r.rolname = current_user and d.datname = current_database();

-- One of weir's own tables or functions that the role may not use.
-- name: DENIED_OBJECT
select c.relname from pg_class c, unnest(array['select', 'insert', 'update', 'delete']) privilege
where c.relnamespace = 'weir'::regnamespace and c.relkind = 'r' and c.relname <> 'migrations'
    and not has_table_privilege(c.oid, privilege)
union all
select p.proname from pg_proc p
where p.pronamespace = 'weir'::regnamespace and p.prorettype <> 'trigger'::regtype and not has_function_privilege(p.oid, 'execute')
limit 1;

-- name: UNLOGGED_PART
select c.oid::regclass from pg_class c
where c.relpersistence = 'u' and (c.oid = $1::regclass or pg_partition_root(c.oid) = $1::regclass)
limit 1;

-- name: FOREIGN_PART
select c.oid::regclass from pg_class c
where c.relkind = 'f' and (c.oid = $1::regclass or pg_partition_root(c.oid) = $1::regclass)
limit 1;

-- name: STORED_CATEGORY
select from weir.categories where name = $1;

-- name: CALLBACK_FUNCTION
-- A format, for the prefix of this release's functions.
select f::oid::regprocedure, has_function_privilege(f::oid, 'execute'), quote_ident(current_user)
from %scallback_function($1) f;
