-- Callbacks that wait in weir.calls.

-- The callback's function: of exactly that name, or else as SQL reads the name.
create function internal.callback_function(name text) returns regproc language plpgsql stable as $$
begin
    return coalesce(to_regprocedure(quote_ident(name) || '(jsonb, jsonb)'), (name || '(jsonb, jsonb)')::regprocedure);
end $$;

-- Locks due calls, until their bodies come to `max_bytes`. With a `lease` it also puts them off for that long, so that
-- they come due again if the process that delivers them dies.
create function internal.take_calls(callback_name text, category_name text, max_calls bigint, max_bytes bigint,
                                    lease interval)
returns table (id uuid, attempts integer, queue text, job uuid, job_name text, about_group uuid, total_rows bigint,
               failed bigint, expired bigint, cancelled bigint, is_duplicate boolean, created_at timestamptz,
               options bytea, body bytea)
language plpgsql set enable_seqscan = off set jit = off as $$
#variable_conflict use_variable
begin
    for id, attempts, queue, job, job_name, about_group, total_rows, failed, expired, cancelled, is_duplicate, created_at in
        select c.id, c.attempts, c.queue, c.job, c.job_name, c.about_group, c.total_rows, c.failed, c.expired,
               c.cancelled, c.is_duplicate, c.created_at
        from weir.calls c
        where c.callback = callback_name and c.category = category_name and c.run_at <= statement_timestamp()
        order by c.run_at limit max_calls for update skip locked
    loop
        select b.options, b.body into options, body from weir.job_bodies b where b.job = job;
        if lease is not null then
            update weir.calls c set run_at = clock_timestamp() + lease where c.id = id;
        end if;
        return next;
        max_bytes := max_bytes - coalesce(octet_length(body), 0);
        exit when max_bytes <= 0;
    end loop;
end $$;

-- Deletes calls, and the bodies that no other call needs.
create function internal.drop_calls(call_ids uuid[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    job_ids uuid[];
begin
    with dropped as (delete from weir.calls c where c.id = any (call_ids) returning c.job)
    select array_agg(d.job) into job_ids from dropped d;
    -- Of two transactions that each drop one of a job's calls, the second to get the lock sees both gone.
    perform from weir.job_bodies b where b.job = any (job_ids) order by b.job for update;
    delete from weir.job_bodies b
    where b.job = any (job_ids) and not exists (select from weir.calls c where c.job = b.job offset 0);
end $$;

create function internal.jsonb_or_text(given json) returns jsonb language plpgsql as $$
begin
    return given::jsonb;
exception when data_exception or feature_not_supported then
    return to_jsonb(given::text);
end $$;

-- A row that jsonb cannot hold, such as one with the number 1e200000, becomes a string of its text.
create function internal.rows_to_jsonb(rows text) returns jsonb language plpgsql as $$
begin
    return rows::jsonb;
exception when data_exception or feature_not_supported then
    return (select jsonb_agg(internal.jsonb_or_text(r)) from json_array_elements(rows::json) r);
end $$;

-- Keeps a part of a long JSON text for run_call, in a setting that ends with the transaction.
create function internal.stage_call_rows(part bigint, rows text) returns void language plpgsql as $$
begin
    perform set_config('weir.call_rows_' || part, rows, true);
end $$;

-- Runs a call that the transaction has locked, and deletes it: both commit or neither does.
create function internal.run_call(call_id uuid, function_name text, staged_parts bigint, rows text, info text,
                                  out signals boolean)
language plpgsql as $$
declare
    answer text;
begin
    perform set_config('weir.job', concat(',0,', c.group_id, ',', c.category), true)
    from weir.calls c where c.id = call_id;
    select concat(string_agg(current_setting('weir.call_rows_' || part), '' order by part), rows) into rows
    from generate_series(1, staged_parts) part;
    execute format('select %s($1, $2)::text', internal.callback_function(function_name)) into answer
    using internal.rows_to_jsonb(rows), info::jsonb;
    signals := answer is not distinct from 'true';
    perform internal.drop_calls(array[call_id]);
end $$;

-- Uses an attempt. With a null `retry_in` the call has failed permanently, and its group waits for it no longer.
create function internal.fail_call(call_id uuid, reason text, retry_in interval) returns void language sql as $$
    update weir.calls c
    set attempts = c.attempts + 1, detail = reason, run_at = clock_timestamp() + retry_in,
        failed_at = case when retry_in is null then now() end,
        group_id = case when retry_in is not null then c.group_id end
    where c.id = call_id
$$;

-- A webhook holds up no group, because its receiver may be dead for days.
create function internal.detach_calls_from_groups(callback_name text) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    group_ids uuid[];
begin
    with detached as (
        update weir.calls c set group_id = null
        where c.id = any (array(select w.id from weir.calls w where w.callback = callback_name and w.group_id is not null
                                for update skip locked))
        returning c.about_group)
    select array_agg(distinct d.about_group) into group_ids from detached d;
    if group_ids is not null then
        perform internal.end_groups(group_ids);
    end if;
end $$;

-- After calls of these groups have run.
create function internal.update_called_groups(group_ids uuid[], signals boolean[]) returns void language plpgsql as $$
begin
    perform internal.end_groups(group_ids);
    update weir.groups g set signalled = true
    where g.id = any (array(select s.id from unnest(group_ids, signals) s (id, signal) where s.signal));
end $$;

create function internal.list_calls(after uuid, only_failed boolean, only_waiting boolean, callback_name text,
                                    queue_name text, max_calls bigint, token_queues text[] default '{}')
returns table (id uuid, callback text, queue text, job uuid, about_group uuid, attempts integer, detail text,
               run_at timestamptz, created_at timestamptz) language sql stable as $$
    select c.id, c.callback, c.queue, c.job, c.about_group, c.attempts, c.detail, c.run_at, c.created_at
    from weir.calls c
    where c.id > after and (c.run_at is null or not only_failed) and (c.run_at is not null or not only_waiting)
      and (callback_name is null or c.callback = callback_name) and (queue_name is null or c.queue = queue_name)
      and internal.token_has_queue(token_queues, c.queue)
    order by c.id limit max_calls
$$;

create function internal.count_calls(after uuid, only_failed boolean, only_waiting boolean, callback_name text,
                                     queue_name text, max_calls bigint, token_queues text[] default '{}',
                                     out total bigint) language sql stable as $$
    select count(*)
    from internal.list_calls(after, only_failed, only_waiting, callback_name, queue_name, max_calls, token_queues)
$$;

-- Makes failed calls due again, in the order of their ids.
create function internal.retry_calls(after uuid, call_id uuid, callback_name text, queue_name text, max_calls bigint,
                                     token_queues text[] default '{}', out calls bigint, out last_id uuid)
language plpgsql as $$
declare
    retried uuid[] := array(
        select c.id from weir.calls c
        where c.run_at is null and c.id > after and (call_id is null or c.id = call_id)
          and (callback_name is null or c.callback = callback_name) and (queue_name is null or c.queue = queue_name)
          and internal.token_has_queue(token_queues, c.queue)
        order by c.id limit max_calls for update skip locked);
begin
    update weir.calls c set run_at = now(), attempts = 0, failed_at = null where c.id = any (retried);
    calls := cardinality(retried);
    last_id := retried[calls];
end $$;

-- For each callback that has calls: how many wait and have failed, up to 100,000 in a category, and the earliest.
create function internal.read_call_stats() returns table (callback text, waiting bigint, failed bigint, due_in interval)
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
    return query
    with recursive firsts as (
        (select c.callback, c.category, c.run_at from weir.calls c order by 1, 2, 3 limit 1)
        union all
        select n.* from firsts f, lateral (
            select c.callback, c.category, c.run_at from weir.calls c
            where (c.callback, c.category) > (f.callback, f.category) order by 1, 2, 3 limit 1) n)
    select f.callback, sum(n.waiting)::bigint, sum(n.failed)::bigint, min(f.run_at) - clock_timestamp()
    from firsts f, lateral (
        select (select count(*) from (select from weir.calls c where (c.callback, c.category) = (f.callback, f.category)
                                      and c.run_at is not null limit 100000) w) as waiting,
               (select count(*) from (select from weir.calls c where (c.callback, c.category) = (f.callback, f.category)
                                      and c.run_at is null limit 100000) w) as failed) n
    group by f.callback;
end $$;
