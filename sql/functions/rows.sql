-- What the statements of src/target/ call while they write a user's rows.

-- Sets the context of a row of a function queue, and tells the worker whose output follows.
create function internal.enter_row(context text, row_number bigint) returns text language plpgsql as $$
begin
    perform set_config('client_min_messages', 'notice', true);
    raise notice '%', row_number using errcode = 'WR020';
    return set_config('weir.job', context, true);
end $$;

-- SQL that fires the deferred triggers which are pending, and then leaves each constraint as it was declared. Null if
-- the database has no such trigger of a user's: PostgreSQL's own read no settings.
create function internal.sql_to_check_deferred() returns text language plpgsql stable as $$
begin
    if not exists (select from pg_catalog.pg_trigger g where g.tgdeferrable and not g.tgisinternal) then
        return null;
    end if;
    return concat('set constraints all immediate; set constraints all deferred', (
        select '; set constraints ' || string_agg(distinct format('%s.%I', k.connamespace::regnamespace, k.conname), ', ')
               || ' immediate'
        from pg_catalog.pg_constraint k
        where k.condeferrable and not k.condeferred and k.conparentid = 0
            and has_schema_privilege(k.connamespace, 'usage') and not pg_is_other_temp_schema(k.connamespace)));
end $$;

-- A plan keeps the result of an IMMUTABLE function. If such a function reads a setting, as many policies' helpers do, a
-- plan that is used again would write a row as an earlier row's tenant. So the rest of this transaction keeps none.
create function internal.replan_if_settings_fold() returns void language plpgsql as $$
begin
    perform set_config('plan_cache_mode', 'force_custom_plan', true) from pg_catalog.pg_proc p
    where p.oid >= 16384 -- not built in
        and p.provolatile = 'i' and p.prokind = 'f' and p.probin is null and p.pronamespace <> 'weir'::regnamespace
        and (strpos(lower(coalesce(pg_get_function_sqlbody(p.oid), p.prosrc)), 'current_setting') > 0
             or p.pronargs = p.pronargdefaults and not exists ( -- it may call one that does, unless an extension made it
                 select from pg_catalog.pg_depend d
                 where d.classid = 'pg_catalog.pg_proc'::regclass and d.objid = p.oid and d.deptype = 'e' offset 0))
    limit 1;
end $$;

-- For an upsert that names an identity which no stored row has. Users see the code 428C9.
create function internal.refuse_new_identity(column_name text) returns integer language plpgsql as $$
begin
    raise exception 'no row has this key, and a new row cannot set column "%", which PostgreSQL generates; leave it out, or set allow_identity',
        column_name using errcode = 'WR005', column = column_name;
end $$;

-- For a row whose key names a stored row of another owner. Users see the code 42501.
create function internal.refuse_other_owner() returns boolean language plpgsql as $$
begin
    raise exception 'the stored row with this key has another owner' using errcode = 'WR003';
end $$;

-- Reads a text as the type of `result`, in a zone. The SET clauses end with the call, so defaults and triggers keep the
-- connection's own settings. With `instants`, the text holds points in time, and the result is their local time or date.
create function internal.read_in_zone(value text, zone text, instants boolean, inout result anyelement)
language plpgsql set timezone = 'UTC' set datestyle = 'ISO, MDY' as $$
begin
    zone := set_config('timezone', zone, true);
    if not instants then
        result := value;
    elsif value like '{%' then
        result := value::timestamptz[];
    else
        result := value::timestamptz;
    end if;
end $$;
