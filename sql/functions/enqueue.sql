-- What weir.enqueue checks. The function itself is in public.sql.

-- Null if the role could do by itself what the queue would do for it, else what it lacks.
create function internal.missing_right(caller name, q weir.queues) returns text language plpgsql stable as $$
declare
    runs_weir boolean := coalesce(pg_has_role(caller, to_regrole(quote_ident(q.role)), 'usage'), false);
    f pg_proc;
    t pg_class;
begin
    if runs_weir then
        return null;
    elsif not q.is_described then -- there is no object to have rights on, so it takes a grant on weir.enqueue itself
        return case when not exists (
            select from pg_proc p, aclexplode(p.proacl) a
            where p.oid = 'weir.enqueue(text, jsonb, interval)'::regprocedure and a.grantee <> 0
              and pg_has_role(caller, a.grantee, 'usage'))
        then format('GRANT EXECUTE ON FUNCTION weir.enqueue TO %I', caller) end;
    elsif q.is_function then
        select p.* into f from parse_ident(q.target) part, internal.look_up(part[1], part[2], true) id, pg_proc p
        where p.oid = id;
        if not found then
            raise exception 'function % does not exist', q.target using errcode = 'undefined_function';
        end if;
        -- The function will run as weir's role, so the EXECUTE that everyone has by default is not enough.
        if not (has_schema_privilege(caller, f.pronamespace, 'usage') and has_function_privilege(caller, f.oid, 'execute')
                and (f.prosecdef or exists (
                    select from aclexplode(coalesce(f.proacl, acldefault('f', f.proowner))) a
                    where a.grantee <> 0 and pg_has_role(caller, a.grantee, 'usage')))) then
            return format('GRANT EXECUTE ON FUNCTION %s TO %I', f.oid::regprocedure, caller);
        end if;
        return null;
    end if;
    select * into strict t from pg_class where oid = q.target::regclass;
    if not has_schema_privilege(caller, t.relnamespace, 'usage') then
        return format('GRANT USAGE ON SCHEMA %s TO %I', t.relnamespace::regnamespace, caller);
    elsif q.mode not in ('update', 'delete') and not has_table_privilege(caller, t.oid, 'insert') then
        return format('GRANT INSERT ON %s TO %I', q.target, caller);
    elsif q.mode in ('upsert', 'update') and not has_table_privilege(caller, t.oid, 'update') then
        return format('GRANT UPDATE ON %s TO %I', q.target, caller);
    elsif q.may_delete and not has_table_privilege(caller, t.oid, 'delete') then
        return format('GRANT DELETE ON %s TO %I', q.target, caller);
    elsif (t.relrowsecurity and (t.relforcerowsecurity or not pg_has_role(caller, t.relowner, 'usage'))
           or coalesce(array_to_string(t.reloptions, ',') ~* 'security_invoker=(t|on|y|1)', false))
          and not (select r.rolsuper or r.rolbypassrls from pg_roles r where r.rolname = caller) then
        return format('membership of %I: the rows would be judged by the policies and grants of that role', q.role);
    end if;
    return null;
end $$;

-- Refuses what would stop the worker that took it, or cost other rows their place.
create function internal.check_job(rows jsonb, body bytea, delay interval) returns void language plpgsql as $$
declare
    list jsonb := case jsonb_typeof(rows) when 'array' then rows else jsonb_build_array(rows) end;
begin
    if exists (select from jsonb_array_elements(list) r where jsonb_typeof(r) <> 'object') then
        raise exception 'rows must be a JSON object, or an array of objects' using errcode = 'invalid_parameter_value';
    elsif octet_length(body) > 64 * 1024 * 1024 then
        raise exception 'a job can have 64 MiB of JSON; enqueue these rows in several'
            using errcode = 'program_limit_exceeded';
    elsif list @? 'strict $.**{129} ? (@.type() == "array" || @.type() == "object")' then
        raise exception 'a row is nested deeper than 128 levels' using errcode = 'program_limit_exceeded';
    elsif delay is null or delay < interval '0' or extract(epoch from delay) > 36525 * 86400::bigint then
        raise exception 'delay must be from zero to 100 years' using errcode = 'invalid_parameter_value';
    end if;
end $$;
