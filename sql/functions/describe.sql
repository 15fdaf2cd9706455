-- What weir needs to know of a queue's target. These functions read only the catalogs, so a locked table delays none.

create function internal.takes_json(p pg_catalog.pg_proc) returns boolean language sql stable as $$
    select coalesce(p.proargtypes[0] = 'pg_catalog.jsonb'::regtype, false) and p.pronargs - p.pronargdefaults <= 1
$$;

-- Those that a call gives, in order. One without a name has an empty one.
create function internal.arguments(p pg_catalog.pg_proc) returns table (place bigint, name text, type_id oid)
language sql stable as $$
    select row_number() over (order by a.n), coalesce(a.name, ''), a.type_id
    from unnest(coalesce(p.proallargtypes, p.proargtypes::oid[]), p.proargnames, p.proargmodes)
         with ordinality a (type_id, name, mode, n)
    where coalesce(a.mode, 'i') in ('i', 'b', 'v')
$$;

-- A function that can be called by the names of its arguments. Null if the first schema to have one has several.
create function internal.look_up_typed_function(schemas name[], function_name text) returns oid
language plpgsql stable as $$
begin
    return (
        select case when count(*) = 1 then min(p.oid) end
        from unnest(schemas) with ordinality s (name, n)
        join pg_catalog.pg_proc p on p.pronamespace = to_regnamespace(quote_ident(s.name))
        where p.proname = function_name::name and p.prokind = 'f' and p.provariadic = 0
            and p.pronamespace <> 'pg_catalog'::regnamespace
            and not exists (select from internal.arguments(p) a join pg_catalog.pg_type t on t.oid = a.type_id
                            where a.name = '' or t.typtype = 'p')
        group by s.n order by s.n limit 1);
end $$;

-- A table or a function, by its exact name. A function of one jsonb argument comes before any other. The search path is
-- followed without weir's own schema, which a role named weir has on it, and whose tables would hide the user's `jobs`
-- or `groups`.
create function internal.look_up(schema_name text, object_name text, is_function boolean) returns oid
language plpgsql stable as $$
declare
    schemas constant name[] :=
        case when schema_name is null then array_remove(current_schemas(false), 'weir') else array[schema_name::name] end;
    candidate name;
    object oid;
begin
    foreach candidate in array schemas loop
        if is_function then
            select p.oid into object
            from pg_catalog.pg_proc p
            where p.proname = object_name::name and p.prokind = 'f' and internal.takes_json(p)
                and p.pronamespace = to_regnamespace(quote_ident(candidate))
            order by p.pronargs;
        else
            select c.oid into object
            from pg_catalog.pg_class c
            where c.relname = object_name::name and c.relkind in ('r', 'p', 'v', 'f')
                and c.relnamespace = to_regnamespace(quote_ident(candidate));
        end if;
        exit when object is not null;
    end loop;
    if is_function and object is null then
        return internal.look_up_typed_function(schemas, object_name);
    end if;
    return object;
end $$;

-- The name as it is written comes first, and then as SQL would read it. Null if there is no such target.
create function internal.resolve(target text, is_function boolean) returns oid
language plpgsql stable as $$
declare
    dot integer := strpos(target, '.');
    object oid := internal.look_up(null, target, is_function);
    parts text[];
begin
    if object is null and dot > 1 then
        object := internal.look_up(left(target, dot - 1), substr(target, dot + 1), is_function);
    end if;
    if object is not null then
        return object;
    end if;
    begin
        parts := parse_ident(target);
    exception when invalid_parameter_value then
        return null;
    end;
    return case cardinality(parts)
        when 1 then internal.look_up(null, parts[1], is_function)
        when 2 then internal.look_up(parts[1], parts[2], is_function)
    end;
end $$;

-- Changes with a user's type, with the types under it, and with their labels and fields.
create function internal.type_version(type_id oid) returns text
language plpgsql stable as $$
begin
    return (
        select concat(
            t.xmin,
            (select array_agg(e.xmin order by e.enumsortorder) from pg_catalog.pg_enum e where e.enumtypid = t.oid),
            case when t.typrelid <> 0 then
                array(select concat(a.xmin, case when a.atttypid >= 16384 then internal.type_version(a.atttypid) end)
                      from pg_catalog.pg_attribute a where a.attrelid = t.typrelid and a.attnum > 0 order by a.attnum) end,
            case when t.typbasetype <> 0 then internal.type_version(t.typbasetype)
                 when t.typelem <> 0 then internal.type_version(t.typelem) end)
        from pg_catalog.pg_type t
        where t.oid = type_id);
end $$;

-- Whether a NOT NULL column of this partitioned table is sure to refuse NULL: no partition is a foreign table, or has
-- a trigger that runs before each row. It starts from these, which are few, because partitions may be thousands.
create function internal.has_plain_partitions(object oid) returns boolean
language plpgsql stable as $$
begin
    return not exists (
        select from (select g.tgrelid from pg_catalog.pg_trigger g where g.tgtype & 3 = 3 and g.tgparentid = 0
                     union all
                     select f.ftrelid from pg_catalog.pg_foreign_table f) unusual (id)
        where object in (select a.relid from pg_partition_ancestors(unusual.id) a));
end $$;

-- The relation, those that it is a view of, and their partitions.
create function internal.relations_under(object oid) returns setof oid language sql stable as $$
    with recursive reached (id) as (
        select object
        union
        select below.id from reached v, lateral (
            select d.refobjid from pg_catalog.pg_rewrite r
            join pg_catalog.pg_depend d on d.classid = 'pg_catalog.pg_rewrite'::regclass and d.objid = r.oid
                                       and d.refclassid = 'pg_catalog.pg_class'::regclass
            where r.ev_class = v.id and r.ev_type = '1'
            union all
            select h.inhrelid from pg_catalog.pg_inherits h where h.inhparent = v.id) below (id))
    select id from reached
$$;

-- Whether a rule may rewrite a write to the relation, or to one that it is a view of.
create function internal.is_rewritten(object oid) returns boolean language sql stable as $$
    select exists (select from internal.relations_under(object) v (id)
                   join pg_catalog.pg_rewrite r on r.ev_class = v.id and r.ev_type <> '1')
$$;

-- Changes whenever the description may have. It is made of the versions (xmin) of catalog rows, which cost far less
-- to read than their meaning, and of the build, since another may describe it differently. Null without such a target.
create function internal.fingerprint(target text, is_function boolean) returns text
language plpgsql stable strict set plan_cache_mode = force_generic_plan as $$
declare
    object oid := internal.resolve(target, is_function);
begin
    if is_function then
        return (
            select concat_ws(' ', 'THIS_BUILD', p.oid, p.xmin, p.pronamespace::regnamespace,
                             has_function_privilege(p.oid, 'execute'), current_setting('lc_monetary'),
                             array(select internal.type_version(t.id) from unnest(p.proargtypes::oid[] || p.prorettype) t (id)
                                   where t.id >= 16384))
            from pg_catalog.pg_proc p
            where p.oid = object);
    end if;
    return (
        select md5(concat_ws(
            ' ', 'THIS_BUILD',
            c.oid, c.xmin, c.relnamespace::regnamespace, row_security_active(c.oid),
            case c.relkind when 'p' then internal.has_plain_partitions(c.oid) when 'v' then internal.is_rewritten(c.oid) end,
            has_table_privilege(c.oid, 'insert'), has_table_privilege(c.oid, 'update'),
            has_table_privilege(c.oid, 'delete'), current_setting('lc_monetary'),
            -- The types that come with PostgreSQL have ids below 16384, and never change.
            array(select concat(a.xmin, case when a.atttypid >= 16384 then internal.type_version(a.atttypid) end)
                  from pg_catalog.pg_attribute a where a.attrelid = object and a.attnum > 0 order by a.attnum),
            array(select i.xmin from pg_catalog.pg_index i where i.indrelid = object order by i.indexrelid),
            array(select k.oid from pg_catalog.pg_constraint k where k.conrelid = object order by k.conname),
            array(select g.oid from pg_catalog.pg_trigger g where g.tgrelid = object order by g.tgname),
            array(select r.oid from pg_catalog.pg_rewrite r where r.ev_class = object order by r.rulename),
            case when c.relkind = 'p' then ( -- pg_partition_tree would lock them
                with recursive parts (id) as (
                    select object union all select h.inhrelid from pg_catalog.pg_inherits h join parts p on h.inhparent = p.id)
                select sum(p.id::bigint) from parts p) end))
        from pg_catalog.pg_class c
        where c.oid = object);
end $$;

-- The type under any number of domains, with what they add to it.
create function internal.base_type(inout type_id oid, inout modifier integer, out not_null boolean, out has_default boolean)
language plpgsql stable as $$
declare
    t pg_catalog.pg_type;
begin
    select * into t from pg_catalog.pg_type where oid = type_id;
    not_null := false;
    has_default := t.typdefault is not null;
    while t.typtype = 'd' loop
        not_null := not_null or t.typnotnull;
        type_id := t.typbasetype;
        modifier := t.typtypmod;
        select * into t from pg_catalog.pg_type where oid = type_id;
    end loop;
end $$;

-- How weir reads a value of a type that is neither a domain nor an array: TypeClass in include/value/column.h.
create function internal.type_class(t pg_catalog.pg_type) returns text
language sql stable as $$
    select case
        when t.typtype = 'e' then 'enum'
        when t.typtype = 'c' then 'composite'
        when t.typtype = 'r' then 'range'
        when t.typtype = 'm' then 'multirange'
        when t.typcategory = 'S' or t.oid = 'pg_catalog."char"'::regtype then 'text'
        when t.typname in ('hstore', 'geography') then t.typname::text
        when t.typnamespace <> 'pg_catalog'::regnamespace or t.typcategory = 'G' then 'other'
        when t.typname in ('int2', 'int4', 'int8') then 'integer'
        when t.typname in ('float4', 'float8') then 'float'
        when t.typname in ('json', 'jsonb') then 'json'
        when t.typname in ('numeric', 'money', 'bool', 'uuid', 'date', 'timestamp', 'timestamptz', 'time', 'timetz',
                           'interval') then t.typname::text
        when t.typname = 'bytea' then 'bytes'
        else 'scalar'
    end
$$;

-- What a column, a field of a composite type and the bound of a range have in common: see include/value/column.h.
create function internal.describe_type(type_id oid, modifier integer) returns jsonb
language plpgsql stable as $$
declare
    base record := internal.base_type(type_id, modifier);
    part record;
    whole pg_catalog.pg_type;
    item pg_catalog.pg_type;
    parts jsonb;
begin
    select * into whole from pg_catalog.pg_type t where t.oid = base.type_id;
    part := internal.base_type(case when whole.typcategory = 'A' and whole.typarray = 0 then whole.typelem else whole.oid end,
                               base.modifier);
    select * into item from pg_catalog.pg_type t where t.oid = part.type_id;
    if item.typtype = 'c' then
        select jsonb_agg(internal.describe_type(a.atttypid, a.atttypmod) || jsonb_build_object('name', a.attname)
                         order by a.attnum) into parts
        from pg_catalog.pg_attribute a
        where a.attrelid = item.typrelid and a.attnum > 0 and not a.attisdropped;
    elsif item.typtype in ('r', 'm') then
        select jsonb_agg(internal.describe_type(r.rngsubtype, -1)) into parts
        from pg_catalog.pg_range r
        where item.oid in (r.rngtypid, r.rngmultitypid);
    end if;
    return jsonb_build_object(
        'type', format_type(type_id, modifier),
        'cast', format('%s.%I', whole.typnamespace::regnamespace, whole.typname),
        'class', internal.type_class(item),
        'array', item.oid <> whole.oid,
        'domain', type_id <> whole.oid or item.oid not in (whole.oid, whole.typelem),
        'delimiter', item.typdelim,
        'bytes', item.typlen,
        'length', case when item.oid in ('varchar'::regtype, 'bpchar'::regtype) and part.modifier > 4
                       then part.modifier - 4 end,
        -- Precision less scale, which is an 11-bit number with a sign.
        'whole_digits', case when item.oid = 'numeric'::regtype and part.modifier >= 4
                             then ((part.modifier - 4) >> 16) - ((((part.modifier - 4) & 2047) # 1024) - 1024) end,
        'interval_fields', substring(format_type(item.oid, part.modifier) from '^interval ([a-z ]+)'),
        'labels', (select json_agg(e.enumlabel order by e.enumsortorder)
                   from pg_catalog.pg_enum e where e.enumtypid = item.oid),
        'parts', parts);
end $$;

create function internal.describe_columns(object oid) returns json
language sql stable as $$
    select coalesce(json_agg(internal.describe_type(a.atttypid, a.atttypmod) || jsonb_build_object(
        'name', a.attname,
        'bytewise', base.type_id in ('text'::regtype, 'varchar'::regtype)
                    and (select l.collisdeterministic from pg_catalog.pg_collation l where l.oid = a.attcollation),
        'not_null', a.attnotnull or base.not_null,
        'default', a.atthasdef or a.attidentity <> '' or base.has_default,
        'generated', a.attgenerated <> '' or a.attidentity = 'a',
        'identity_always', a.attidentity = 'a',
        'serial', a.attidentity <> '' or counter.name is not null,
        'constrained', exists (select from pg_catalog.pg_constraint k
                               where k.conrelid = object and k.contype <> 'n'
                                   and k.conkey && array[0::smallint, a.attnum])
                       or exists (select from pg_catalog.pg_index i
                                  where i.indrelid = object and i.indisunique
                                      and (i.indkey::smallint[] && array[0::smallint, a.attnum] or i.indpred is not null))
                       or exists (select from pg_catalog.pg_attribute g
                                  where g.attrelid = object and g.attgenerated <> ''),
        'may_insert', has_column_privilege(object, a.attnum, 'insert'),
        'may_update', has_column_privilege(object, a.attnum, 'update'),
        'may_select', has_column_privilege(object, a.attnum, 'select'),
        'denied_sequence', case when not counter.granted then counter.name end
    ) order by a.attnum), '[]')
    from pg_catalog.pg_attribute a
    cross join internal.base_type(a.atttypid, a.atttypmod) base
    left join lateral (
        select s.seqrelid::regclass::text as name, has_sequence_privilege(s.seqrelid, 'usage, update') as granted
        from pg_catalog.pg_attrdef f
        join pg_catalog.pg_depend d on d.classid = 'pg_catalog.pg_attrdef'::regclass and d.objid = f.oid
            and d.refclassid = 'pg_catalog.pg_class'::regclass
        join pg_catalog.pg_sequence s on s.seqrelid = d.refobjid
        where f.adrelid = object and f.adnum = a.attnum
        limit 1) counter on true
    where a.attrelid = object and a.attnum > 0 and not a.attisdropped
$$;

-- The WHERE clause of a partial index. Printing it locks the table, so this gives up at once if that would wait.
create function internal.index_predicate(i pg_catalog.pg_index) returns text
language plpgsql stable set lock_timeout = '1ms' as $$
begin
    return pg_get_expr(i.indpred, i.indrelid);
exception when lock_not_available then
    return 'false';
end $$;

-- The unique and exclusion indexes. `columns` is null for one that ON CONFLICT cannot name by its columns.
create function internal.describe_keys(object oid) returns json
language sql stable as $$
    select coalesce(json_agg(json_build_object(
        'primary', i.indisprimary,
        'columns', case when i.indimmediate then plain.columns end,
        'deferrable', not i.indimmediate,
        'deferrable_columns', case when not i.indimmediate then plain.columns end,
        'predicate', case when i.indpred is not null then internal.index_predicate(i) end,
        'nulls_are_equal', to_jsonb(i) -> 'indnullsnotdistinct' -- since PostgreSQL 15
    ) order by i.indexrelid), '[]')
    from pg_catalog.pg_index i
    left join lateral (
        select array(select a.attname from pg_catalog.pg_attribute a
                     where a.attrelid = object and a.attnum = any ((i.indkey::smallint[])[0:i.indnkeyatts - 1]))
    ) plain (columns) on i.indisunique and not i.indisexclusion and i.indisvalid and i.indexprs is null
    where i.indrelid = object and (i.indisunique or i.indisexclusion)
$$;

-- As describe_columns does. A STRICT function would not run for a null, so it refuses them.
create function internal.describe_arguments(p pg_catalog.pg_proc) returns json
language sql stable as $$
    select coalesce(json_agg(internal.describe_type(a.type_id, -1) || jsonb_build_object(
        'name', a.name,
        'not_null', p.proisstrict or base.not_null,
        'default', a.place > p.pronargs - p.pronargdefaults
    ) order by a.place), '[]')
    from internal.arguments(p) a cross join internal.base_type(a.type_id, -1) base
$$;

-- What table_parse reads. Null if there is no such target.
create function internal.describe(target text, is_function boolean) returns json
language plpgsql stable set jit = off as $$
declare
    object oid := internal.resolve(target, is_function);
    fingerprint text := internal.fingerprint(target, is_function);
    keys jsonb := internal.describe_keys(object);
    common jsonb := jsonb_build_object(
        'target', target,
        -- A description that lacks a predicate matches no fingerprint. So no batch commits by it, and it is read again.
        'fingerprint', case when keys @> '[{"predicate": "false"}]' then 'incomplete' else fingerprint end,
        'role', quote_ident(current_user),
        'version', current_setting('server_version_num')::integer,
        'unicode', getdatabaseencoding() = 'UTF8',
        'money_point', substring(1.5::money::text from '1([.,])5'),
        'money_symbol', regexp_replace(0::money::text, '\s*0([.,]0+)?\s*', ''));
begin
    if is_function then
        return (
            select common || jsonb_build_object(
                'kind', 'function',
                'name', p.proname,
                'schema', p.pronamespace::regnamespace,
                'sql_name', format('%s.%I', p.pronamespace::regnamespace, p.proname),
                'may_use_schema', has_schema_privilege(p.pronamespace, 'usage'),
                'may_execute', has_function_privilege(p.oid, 'execute'),
                'returns_set', p.proretset,
                'result', array(select internal.describe_type(t.oid, -1) from pg_catalog.pg_type t
                                where t.oid = p.prorettype and t.typtype <> 'p' and not p.proretset))
                || case when internal.takes_json(p) then '{}' else jsonb_build_object('columns', internal.describe_arguments(p)) end
            from pg_catalog.pg_proc p
            where p.oid = object);
    end if;
    return (
        select common || jsonb_build_object(
            'kind', case c.relkind when 'r' then 'table' when 'p' then 'partitioned' when 'v' then 'view' else 'foreign' end,
            'name', c.relname,
            'schema', c.relnamespace::regnamespace,
            'sql_name', format('%s.%I', c.relnamespace::regnamespace, c.relname),
            'may_use_schema', has_schema_privilege(c.relnamespace, 'usage'),
            'may_delete', has_table_privilege(c.oid, 'delete'),
            'plain_partitions', c.relkind = 'p' and internal.has_plain_partitions(c.oid),
            'row_security', row_security_active(c.oid),
            'rules', exists (select from pg_catalog.pg_rewrite r where r.ev_class = object and r.ev_type in ('2', '3')),
            'rewritten', internal.is_rewritten(object),
            'inherited', c.relkind = 'r' and c.relhassubclass,
            'triggers', exists (select from pg_catalog.pg_trigger g where g.tgrelid = object and not g.tgisinternal),
            'checks', exists (select from pg_catalog.pg_constraint k where k.conrelid = object and k.contype = 'c'),
            'refers_to_itself', exists (select from pg_catalog.pg_constraint k
                                        where k.conrelid = object and k.confrelid = object),
            'columns', internal.describe_columns(object),
            'keys', keys)
        from pg_catalog.pg_class c
        where c.oid = object);
end $$;

create function internal.read_fingerprints(targets text[], are_functions boolean[]) returns table (fingerprint text)
language sql stable as $$
    select internal.fingerprint(t.target, t.is_function)
    from unnest(targets, are_functions) with ordinality t (target, is_function, n) order by t.n
$$;

-- The description stays JSON, because weir also keeps it as a file.
create function internal.describe_target(target text, is_function boolean, out description text) language sql stable as $$
    select internal.describe(target, is_function)::text
$$;
