-- Pausing, resuming and recovering a queue; categories; restarting the workers.

-- A 404 unless the process that asks (`is_local`) or the database knows the queue.
create function weir.queue_refusal(request jsonb) returns json language plpgsql stable as $$
declare
    wanted text := request ->> 'subject';
begin
    if (request -> 'is_local')::boolean
       or exists (select from weir.queues where name = wanted)
       or exists (select from weir.lane_books where queue = wanted)
       or exists (select from weir.tallies where queue = wanted) then
        return null;
    end if;
    return weir.refusal(404, format('there is no queue "%s"', wanted));
end $$;

-- Cancelling a COMMIT that waits for a replica would report a success that the replica has not seen.
create function weir.interrupt_batches(queue text, holders jsonb, by_force boolean) returns void language plpgsql as $$
begin
    perform case when by_force then pg_terminate_backend(h.pid) else pg_cancel_backend(h.pid) end
    from weir.lock_holders(weir.queue_lock(queue)) h
    join pg_stat_activity a on a.pid = h.pid
    where holders ? h.transaction and a.wait_event is distinct from 'SyncRep';
exception when insufficient_privilege then
    null; -- a process that runs as another role: its batch can only be waited for
end $$;

create function weir.control_pause(request jsonb) returns json language plpgsql as $$
declare
    name text := request ->> 'subject';
    state jsonb := request -> 'state';
    overdue interval := weir.from_micros(request -> 'elapsed') - weir.from_micros(request -> 'timeout');
    holders jsonb;
begin
    if not state ? 'completed' then
        if weir.queue_refusal(request) is not null then
            return weir.queue_refusal(request);
        end if;
        insert into weir.pauses (queue) values (name) on conflict do nothing;
        return weir.call_again('{"completed": true}', true);
    end if;
    holders := weir.barrier(weir.queue_lock(name), state -> 'holders');
    if holders = '[]' or (request -> 'final')::boolean then
        return weir.answer(200, json_build_object('completed', holders = '[]' and (state -> 'completed')::boolean));
    elsif overdue >= interval '0' then
        -- A function can catch a cancel, and a frozen process has no statement to cancel.
        perform weir.interrupt_batches(name, holders, overdue > interval '3 seconds');
        state := '{"completed": false}';
    end if;
    return weir.call_again(state || jsonb_build_object('holders', holders), false);
end $$;

-- Gives positions to lanes that were written to another database. The rows before them count as skipped.
create function weir.control_adopt(request jsonb) returns json language plpgsql as $$
begin
    insert into weir.lanes (id, queue, store, jobs, rows, bytes, next_row, next_offset, tail_rows, skipped)
    select n.id, n.queue, n.store, n.jobs, n.rows, n.bytes, n."row", n."offset", n.rows + n."row", n.rows + n."row"
    from jsonb_to_recordset(request -> 'adopt') n (id bigint, queue text, store text, jobs bigint, rows bigint,
                                                   bytes bigint, "row" integer, "offset" integer)
    on conflict do nothing;
    return '{}';
end $$;

-- Moves a lane's position up to its oldest kept job, and records the rows in between as failed.
create function weir.skip_gap(oldest jsonb) returns void language plpgsql as $$
declare
    lane weir.lanes;
    lost bigint;
    reason text;
    first_job uuid;
begin
    insert into weir.lanes (id, queue, store) values ((oldest ->> 'id')::bigint, oldest ->> 'queue', oldest ->> 'store')
    on conflict do nothing;
    select * into lane from weir.lanes l where l.id = (oldest ->> 'id')::bigint for update;
    if lane.jobs >= (oldest -> 'jobs')::bigint then
        return;
    end if;
    lost := (oldest -> 'rows')::bigint - lane.rows - lane.next_row;
    reason := format('jobs %s to %s of lane %s (%s rows) were no longer kept when PostgreSQL lost them', lane.jobs,
                     (oldest -> 'jobs')::bigint - 1, lane.id, lost);
    first_job := oldest ->> 'first_job';
    insert into weir.gaps (lane, first_job, end_job, queue, rows, detail)
    values (lane.id, lane.jobs, (oldest -> 'jobs')::bigint, lane.queue, lost, reason)
    on conflict do nothing;
    insert into weir.failed_rows (queue, job, "row", rows, payload, options, accepted_at, sqlstate, detail, attempts)
    values (lane.queue, first_job, lane.next_row + 1, lost, 'null', '', now(), 'XX001', reason, 0);
    update weir.lanes l
    set jobs = (oldest -> 'jobs')::bigint, rows = (oldest -> 'rows')::bigint, bytes = (oldest -> 'bytes')::bigint,
        next_row = 0, next_offset = 0, failed = l.failed + lost, written_at = now()
    where l.id = lane.id;

    if lane.next_row > 0 then
        update weir.outcomes o set in_lane = false, failed = o.failed + o.rows - lane.next_row
        where o.in_lane and (weir.job_place(o.job)).lane = lane.id
        returning o.job into first_job;
        perform weir.settle_jobs(array_remove(array[first_job], null));
    end if;
end $$;

create function weir.control_resume(request jsonb) returns json language plpgsql as $$
begin
    if weir.queue_refusal(request) is not null then
        return weir.queue_refusal(request);
    end if;
    perform weir.control_adopt(request);
    perform weir.skip_gap(oldest) from jsonb_array_elements(request -> 'skip') oldest;
    delete from weir.pauses where queue = request ->> 'subject';
    return weir.answer(200, json_build_object('queue', request ->> 'subject', 'paused', false));
end $$;

create function weir.control_restart(request jsonb) returns json language plpgsql as $$
declare
    total bigint;
begin
    update weir.installation set restarts = restarts + 1 returning restarts into total;
    return weir.answer(202, json_build_object('restarts', total));
end $$;

-- Control merges these with the file's categories.
create function weir.control_categories(request jsonb) returns json language plpgsql stable as $$
begin
    return weir.answer(200, (select coalesce(json_agg(c order by c.name), '[]') from weir.categories c));
end $$;

create function weir.control_category_put(request jsonb) returns json language plpgsql as $$
begin
    insert into weir.categories
    select request ->> 'subject', l.default_workers, l.max_workers, l.max_active_workers
    from jsonb_to_record(request -> 'limits') l (default_workers integer, max_workers integer,
                                                 max_active_workers integer)
    on conflict (name) do update
    set default_workers = excluded.default_workers, max_workers = excluded.max_workers,
        max_active_workers = excluded.max_active_workers;
    return weir.control_categories(request);
end $$;

create function weir.control_category_delete(request jsonb) returns json language plpgsql as $$
declare
    wanted text := request ->> 'subject';
    used_by text := (select min(q.name) from weir.queues q where q.category = wanted and weir.is_served(q.name));
begin
    if used_by is not null then
        return weir.refusal(409, format('category %s is in use by queue %s', wanted, used_by));
    end if;
    delete from weir.categories where name = wanted;
    return case when found then weir.answer(200, json_build_object('name', wanted, 'deleted', true))
                when (request -> 'in_file')::boolean
                    then weir.refusal(409, format('category %s is in the configuration file: remove it there', wanted))
                else weir.refusal(404, format('there is no category "%s"', wanted)) end;
end $$;
