-- What users call from SQL, and what runs their functions and callbacks.
-- A job's context is the setting weir.job: its id, attempt, group and category, joined by commas.

grant usage on schema weir to public;

create function weir.context(part integer) returns text language sql stable as
$$ select nullif(pg_catalog.split_part(pg_catalog.current_setting('weir.job', true), ',', part), '') $$;

create function weir.require_job(caller text) returns void language plpgsql as $$
begin
    if weir.context(1) is null then
        raise exception 'weir.%() works only inside the function of a queue', caller
            using errcode = 'object_not_in_prerequisite_state';
    end if;
end $$;

create function weir.attempt() returns integer language plpgsql as $$
begin
    perform weir.require_job('attempt');
    return weir.context(2);
end $$;

-- These three raise, which undoes the row's work; the worker knows their codes.
create function weir.release(delay interval default '0') returns void language plpgsql as $$
begin
    perform weir.require_job('release');
    raise exception 'released by its function' using errcode = 'WR010',
        hint = least(greatest(extract(epoch from delay), 0), 3e9)::numeric(20, 6) * 1000000;
end $$;

create function weir.fail(reason text default null) returns void language plpgsql as $$
begin
    perform weir.require_job('fail');
    raise exception '%', coalesce(reason, 'failed by its function') using errcode = 'WR011';
end $$;

create function weir.discard() returns void language plpgsql as $$
begin
    perform weir.require_job('discard');
    raise exception 'discarded by its function' using errcode = 'WR012';
end $$;

-- Notices reach the worker at once, while rows written here would wait for the commit.
create function weir.flush() returns void language plpgsql as $$
begin
    perform weir.require_job('flush');
    raise notice 'flush' using errcode = 'WR021';
end $$;

-- Sets the context, and tells the worker whose output follows.
create function weir.enter_row(context text, place bigint) returns text language plpgsql as $$
begin
    perform set_config('client_min_messages', 'notice', true);
    raise notice '%', place using errcode = 'WR020';
    return set_config('weir.job', context, true);
end $$;

-- Keeps lines of output, up to 1 MiB for each group. The first line past that becomes a mark.
create function weir.add_output(lines weir.outputs[]) returns void language plpgsql as $$
declare
    most constant bigint := 1048576;
begin
    perform from weir.groups g where g.id in (select l.group_id from unnest(lines) l) order by g.id for no key update;
    update weir.outputs o set flushed = true from unnest(lines) l
    where (o.job, o."row", o.attempt, o.number) = (l.job, l."row", l.attempt, l.number) and l.flushed and not o.flushed;
    with fresh as (
        select l.*, octet_length(l.line) + 1 as size,
               g.output_bytes + sum(octet_length(l.line) + 1) over (partition by l.group_id order by l.id) as total
        from (select distinct on (u.job, u."row", u.attempt, u.number) * from unnest(lines) u
              order by u.job, u."row", u.attempt, u.number, u.id) l
        join weir.groups g on g.id = l.group_id
        where not exists (select from weir.outputs o
                          where (o.job, o."row", o.attempt, o.number) = (l.job, l."row", l.attempt, l.number))
    ), kept as (
        insert into weir.outputs (group_id, job, "row", attempt, number, line, flushed)
        select f.group_id, f.job, f."row", f.attempt, f.number,
               case when f.total <= most then f.line else '[output cut: a group keeps 1 MiB]' end, f.flushed
        from fresh f where f.total - f.size <= most order by f.id
    )
    update weir.groups g set output_bytes = t.total
    from (select f.group_id, max(f.total) as total from fresh f group by 1) t where g.id = t.group_id;
end $$;

-- weir.enqueue runs with its caller's rights and inserts here. One trigger, also with those rights, fills in `caller`.
-- So the next, which has the schema owner's, knows who asks, even from inside another SECURITY DEFINER function.
create view weir.inbox as
select null::text as queue, null::jsonb as rows, null::interval as delay, null::name as caller, null::uuid as job
where false;
grant insert (queue, rows, delay), select (job) on weir.inbox to public;

-- A column default would not do: whoever may read the view can put one of their own over it, with another default.
create function weir.identify() returns trigger language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    new.caller := current_user;
    return new;
end $$;

create sequence weir.enqueued_jobs minvalue 0 maxvalue 4294967295 cycle;

-- Null if the role could do by itself what the queue would do for it, else what it lacks.
create function weir.missing_right(caller name, q weir.queues) returns text language plpgsql stable as $$
declare
    runs_weir boolean := coalesce(pg_has_role(caller, to_regrole(quote_ident(q.role)), 'usage'), false);
    f pg_proc;
    t pg_class;
begin
    if runs_weir then
        return null;
    elsif q.is_function then
        select * into strict f from pg_proc where oid = (q.target || '(jsonb)')::regprocedure;
        -- The function will run as weir's role, so the EXECUTE that everyone has by default is not enough.
        if not (has_schema_privilege(caller, f.pronamespace, 'usage') and has_function_privilege(caller, f.oid, 'execute')
                and (f.prosecdef or exists (
                    select from aclexplode(coalesce(f.proacl, acldefault('f', f.proowner))) a
                    where a.grantee <> 0 and pg_has_role(caller, a.grantee, 'usage')))) then
            return format('GRANT EXECUTE ON FUNCTION %s(jsonb) TO %I', q.target, caller);
        end if;
        return null;
    end if;
    select * into strict t from pg_class where oid = q.target::regclass;
    if not has_schema_privilege(caller, t.relnamespace, 'usage') then
        return format('GRANT USAGE ON SCHEMA %s TO %I', t.relnamespace::regnamespace, caller);
    elsif not has_table_privilege(caller, t.oid, 'insert') then
        return format('GRANT INSERT ON %s TO %I', q.target, caller);
    elsif q.mode = 'upsert' and not has_table_privilege(caller, t.oid, 'update') then
        return format('GRANT UPDATE ON %s TO %I', q.target, caller);
    elsif (t.relrowsecurity and (t.relforcerowsecurity or not pg_has_role(caller, t.relowner, 'usage'))
           or coalesce(array_to_string(t.reloptions, ',') ~* 'security_invoker=(t|on|y|1)', false))
          and not (select r.rolsuper or r.rolbypassrls from pg_roles r where r.rolname = caller) then
        return format('membership of %I: the rows would be judged by the policies and grants of that role', q.role);
    end if;
    return null;
end $$;

-- Refuses what would stop the worker that took it, or cost other rows their place.
create function weir.check_job(rows jsonb, body bytea, delay interval) returns void language plpgsql as $$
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

create function weir.receive() returns trigger language plpgsql security definer
set search_path = pg_catalog, pg_temp as $$
declare
    q weir.queues;
    missing text;
    accepted timestamptz := clock_timestamp();
    waits boolean := new.delay > interval '0';
    total integer := case jsonb_typeof(new.rows) when 'array' then jsonb_array_length(new.rows) else 1 end;
    body bytea;
    inside boolean;
    parent_group uuid;
begin
    select * into q from weir.queues where name = new.queue;
    if not found then
        raise exception 'there is no queue "%"', new.queue using errcode = 'undefined_object',
            hint = 'A queue is known once weir has started with it and found its table or function.';
    end if;
    missing := weir.missing_right(new.caller, q);
    if missing is not null then
        raise exception 'permission denied for queue "%"', q.name using errcode = 'insufficient_privilege',
            hint = 'It needs ' || missing || '.';
    end if;
    body := convert_to(new.rows::text, 'UTF8');
    perform weir.check_job(new.rows, body, new.delay);

    -- Anyone can set weir.job, so it counts only in a session that weir could have opened.
    inside := coalesce(pg_has_role(session_user, to_regrole(quote_ident(q.role)), 'member'), false);
    if inside then
        select g.id into parent_group from weir.groups g where g.id = weir.context(3)::uuid and g.ended_at is null;
    end if;
    new.job := lpad(to_hex(floor(extract(epoch from accepted))::bigint), 8, '0') || '0000800080000000'
               || lpad(to_hex(nextval('weir.enqueued_jobs')), 8, '0');
    insert into weir.jobs (job, queue, run_at, delayed, first_row, rows, attempts, accepted_at, options, body, category,
                           group_id)
    values (new.job, q.name, accepted + new.delay, waits, 1, total, 0, accepted,
            convert_to(coalesce('group=' || parent_group || E'\n', ''), 'UTF8'), body,
            coalesce(case when inside then nullif(weir.context(4), q.category) end, ''), parent_group);
    insert into weir.outcomes (job, queue, rows, group_id, in_lane) values (new.job, q.name, total, parent_group, false);
    insert into weir.tallies (queue, accepted, pending, delayed)
    values (q.name, total, case when waits then 0 else total end, case when waits then total else 0 end);
    return new;
end $$;
revoke all on function weir.receive from public; -- or anyone could hang it on a view of their own

-- Triggers fire in the order of their names.
create trigger identify instead of insert on weir.inbox for each row execute function weir.identify();
create trigger receive instead of insert on weir.inbox for each row execute function weir.receive();

create function weir.enqueue(queue text, rows jsonb, delay interval default '0') returns uuid language plpgsql
set search_path = pg_catalog, pg_temp as $$
declare
    id uuid;
begin
    insert into weir.inbox (queue, rows, delay) values (enqueue.queue, enqueue.rows, enqueue.delay) returning job into id;
    return id;
end $$;

-- The callback's function: of exactly that name, or else as SQL reads the name.
create function weir.callback_function(name text) returns regproc language plpgsql stable as $$
begin
    return coalesce(to_regprocedure(quote_ident(name) || '(jsonb, jsonb)'), (name || '(jsonb, jsonb)')::regprocedure);
end $$;

-- Runs a call that the transaction has locked, and deletes it: both commit or neither does. True if it signals.
create function weir.run_call(call_id uuid, function_name text, worker text) returns boolean language plpgsql as $$
declare
    c weir.calls;
    answer text;
begin
    delete from weir.calls where id = call_id returning * into strict c;
    perform set_config('weir.job', concat(',0,', c.group_id, ',', c.category), true);
    execute format('select %s($1, $2)::text', weir.callback_function(function_name)) into answer
    using coalesce(convert_from(c.rows, 'UTF8'), '[]')::jsonb, c.info || jsonb_build_object('worker', worker);
    return answer is not distinct from 'true';
end $$;
