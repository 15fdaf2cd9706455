-- Calls of callbacks. A call is a job in the queue "callback:NAME", so it waits in weir.jobs and fails into
-- weir.failed_rows. Its one row is a JSON object that says what has ended. The ended job's rows lie in weir.job_bodies
-- until the call has succeeded or is dropped. A call has no outcome, so it is in no list of jobs.

create function internal.is_callback(queue text) returns boolean language sql immutable as $$
    select queue like 'callback:%'
$$;

-- The id of a call's job is the call's random id, with the version of a job's id.
create function internal.call_job(id uuid) returns uuid language sql immutable as $$
    select overlay(id::text placing '8' from 15)::uuid
$$;

-- An id or a queue's name in a call's row. The JSON operators would refuse the \u escapes of a job's name in a database
-- whose encoding is SQL_ASCII.
create function internal.call_field(call text, key text) returns text language sql immutable as $$
    select nullif(split_part(split_part(replace(call, ' ', ''), '"' || key || '":"', 2), '"', 1), '')
$$;

-- A call runs in the category of the queue whose job has ended. A group that is given waits for it.
create function internal.add_calls(queues text[], calls text[], group_ids uuid[], created_ats timestamptz[]) returns void
language plpgsql as $$
begin
    with added as (
        insert into weir.jobs (job, queue, category, run_at, delayed, first_row, rows, attempts, accepted_at, options,
                               body, body_bytes, group_id)
        select internal.call_job(internal.call_field(c.call, 'id')::uuid), c.queue,
               coalesce((select q.category from weir.queues q where q.name = internal.call_field(c.call, 'queue')), ''),
               now(), false, 1, 1, 0, coalesce(c.created_at, now()), '', body, octet_length(body), c.group_id
        from unnest(queues, calls, group_ids, created_ats) c (queue, call, group_id, created_at),
             convert_to(c.call, 'UTF8') body
        returning queue, body_bytes)
    insert into weir.count_changes (queue, name, amount)
    select a.queue, c.name, sum(c.amount) from added a, internal.waiting_counts(false, 1, a.body_bytes) c group by 1, 2;
end $$;

-- After calls have had an attempt, or were dropped: deletes the rows that they no longer need, and ends their groups.
create function internal.end_calls(job_ids uuid[], group_ids uuid[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    body_ids uuid[];
begin
    with ended as (
        delete from weir.body_users u
        where u.call_job = any (job_ids) and not exists (select from weir.jobs j where j.job = u.call_job offset 0)
          and not exists (select from weir.failed_rows f where f.job = u.call_job offset 0)
        returning u.job)
    select array_agg(e.job) into body_ids from ended e;
    -- Of two transactions that each end one of a job's calls, the second to get the lock sees both gone.
    perform from weir.job_bodies b where b.job = any (body_ids) order by b.job for update;
    delete from weir.job_bodies b
    where b.job = any (body_ids) and not exists (select from weir.body_users u where u.job = b.job offset 0);
    if array_remove(group_ids, null) <> '{}' then
        perform internal.end_groups(group_ids);
    end if;
end $$;

-- The rows of the job that a call is about. Other jobs have none.
create function internal.call_body(job_id uuid) returns table (kept_options bytea, kept_body bytea) language sql stable as $$
    select b.options, b.body from weir.job_bodies b
    where b.job = (select u.job from weir.body_users u where u.call_job = job_id)
$$;

---- Running a function

-- The callback's function: of exactly that name, or else as SQL reads the name.
create function internal.callback_function(name text) returns regproc language plpgsql stable as $$
begin
    return coalesce(to_regprocedure(quote_ident(name) || '(jsonb, jsonb)'), (name || '(jsonb, jsonb)')::regprocedure);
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

-- Nobody can mend a call's row, so any error but the server's gets a code that allows another attempt.
create function internal.run_call(function_name text, staged_parts bigint, rows text, info text, group_id uuid,
                                  category text) returns void language plpgsql as $$
declare
    answer text;
begin
    perform set_config('weir.job', concat(',0,', group_id, ',', category), true);
    select concat(string_agg(current_setting('weir.call_rows_' || part), '' order by part), rows) into rows
    from generate_series(1, staged_parts) part;
    execute format('select %s($1, $2)::text', internal.callback_function(function_name)) into answer
    using internal.rows_to_jsonb(rows), info::jsonb;
    if answer = 'true' then
        update weir.groups g set signalled = true where g.id = (info::jsonb ->> 'group')::uuid and not g.signalled;
    end if;
exception
    when lock_not_available or transaction_rollback or insufficient_resources then raise;
    when others or assert_failure then raise exception '%: %', sqlstate, sqlerrm using errcode = 'WR013';
end $$;

---- /v1/calls

-- One of `waiting_id` and `failed_id` is set: the call's row in its table.
create function internal.all_calls()
returns table (job uuid, queue text, call text, waiting_id bigint, failed_id bigint, attempts integer, detail text,
               run_at timestamptz, created_at timestamptz) language sql stable as $$
    select * from (
        select j.job, j.queue, convert_from(j.body, 'UTF8'), j.id, null::bigint, j.attempts, j.detail, j.run_at,
               j.accepted_at
        from weir.jobs j
        union all
        select f.job, f.queue, f.payload, null::bigint, f.id, f.attempts, f.detail, null::timestamptz, f.accepted_at
        from weir.failed_rows f) c
    where internal.is_callback(c.queue)
$$;

-- The jobs of the next calls that match, in the order of their ids.
create function internal.find_calls(after uuid, call_id uuid, state text, callback_name text, queue_name text,
                                    max_calls bigint, token_queues text[] default '{}') returns table (job uuid)
language plpgsql stable set plan_cache_mode = force_custom_plan as $$
begin
    return query
    select c.job from internal.all_calls() c
    where c.job > internal.call_job(after) and (call_id is null or c.job = internal.call_job(call_id))
      and (state <> 'failed' or c.failed_id is not null) and (state <> 'waiting' or c.waiting_id is not null)
      and (callback_name is null or c.queue = 'callback:' || callback_name)
      and (queue_name is null or internal.call_field(c.call, 'queue') = queue_name)
      and ('*' = any (token_queues) or internal.call_field(c.call, 'queue') = any (token_queues))
    order by c.job limit max_calls;
end $$;

-- For a call that waits, `is_served` says whether a running process has its callback, and `reason` why one is blocked.
create function internal.read_calls(job_ids uuid[] default '{}')
returns table (id uuid, callback text, queue text, job uuid, about_group uuid, attempts integer, detail text,
               run_at timestamptz, created_at timestamptz, is_served boolean, reason text) language sql stable as $$
    select internal.call_field(c.call, 'id')::uuid, split_part(c.queue, ':', 2), internal.call_field(c.call, 'queue'),
           internal.call_field(c.call, 'job')::uuid, internal.call_field(c.call, 'group')::uuid, c.attempts, c.detail,
           c.run_at, c.created_at, s.queue is not null, s.reason
    from internal.all_calls() c
    left join (select q.queue, min(q.reason) as reason from internal.read_process_queues() q group by 1) s using (queue)
    where c.job = any (job_ids) order by c.job
$$;

-- Gives those that have failed all their attempts again, and makes those that wait due now.
create function internal.retry_calls(job_ids uuid[] default '{}', out total bigint) language plpgsql as $$
declare
    waiting bigint[] := array(select j.id from weir.jobs j where j.job = any (job_ids) for update skip locked);
    queues text[];
    calls text[];
    created_ats timestamptz[];
begin
    perform internal.postpone_waiting_jobs(waiting, array_fill(interval '0', array[cardinality(waiting)]));
    with taken as (delete from weir.failed_rows f where f.job = any (job_ids) returning f.queue, f.payload, f.accepted_at)
    select array_agg(t.queue), array_agg(t.payload), array_agg(t.accepted_at), count(*) + cardinality(waiting)
    into queues, calls, created_ats, total from taken t;
    insert into weir.count_changes (queue, name, amount) select q, 'failed', -count(*) from unnest(queues) q group by 1;
    perform internal.add_calls(queues, calls, '{}', created_ats);
end $$;

-- Leaves those whose function is running.
create function internal.drop_calls(job_ids uuid[] default '{}', out total bigint) language plpgsql as $$
declare
    group_ids uuid[];
begin
    with waiting as (
        delete from weir.jobs where id = any (array(
            select j.id from weir.jobs j where j.job = any (job_ids) for update skip locked))
        returning queue, delayed, body_bytes, group_id
    ), failed as (
        delete from weir.failed_rows f where f.job = any (job_ids) returning f.queue
    ), counted as (
        insert into weir.count_changes (queue, name, amount)
        select w.queue, c.name, -sum(c.amount) from waiting w, internal.waiting_counts(w.delayed, 1, w.body_bytes) c
        group by 1, 2
        union all
        select f.queue, 'failed', -count(*) from failed f group by 1
    )
    select array_agg(w.group_id), count(*) + (select count(*) from failed) into group_ids, total from waiting w;
    perform internal.end_calls(job_ids, group_ids);
end $$;
