-- What a batch does in the weir schema. These are PL/pgSQL so that the server keeps their plans: weir prepares no
-- statements, because they would not survive a pooler.

create function weir.to_time(micros bigint) returns timestamptz language sql immutable as
$$ select pg_catalog.to_timestamp(micros / 1000000) + pg_catalog.make_interval(secs => micros % 1000000 / 1e6) $$;

create function weir.to_micros(moment timestamptz) returns bigint language sql stable as
$$ select (extract(epoch from moment) * 1000000)::bigint $$;

-- The key of the advisory lock that all batches of a queue share. Negative, so never a lane's, which is its id.
create function weir.queue_lock(queue text) returns bigint language sql immutable as
$$ select pg_catalog.hashtextextended('weir ' || queue, 0) | (1::bigint << 63) $$;

-- Settings for any transaction of a worker. They end with it.
create function weir.prepare_transaction(lock_timeout_ms bigint) returns void language plpgsql as $$
begin
    perform set_config('lock_timeout', lock_timeout_ms::text, true),
            set_config('statement_timeout', '0', true),
            set_config('idle_in_transaction_session_timeout', '15s', true);
    if current_setting('synchronous_commit') = 'off' then -- a lane is trimmed on the word of a commit
        perform set_config('synchronous_commit', 'local', true);
    end if;
    if current_setting('client_connection_check_interval', true) = '0' then -- or a dead worker's statement runs on
        begin
            perform set_config('client_connection_check_interval', '1s', true);
        exception when invalid_parameter_value then null; -- a server on Windows cannot check
        end;
    end if;
end $$;

-- Ends the session that holds a lane while its client, frozen or cut off, has said nothing for five seconds.
create function weir.evict_silent_holder(lane bigint) returns void language plpgsql as $$
declare
    holder pg_stat_activity;
    copied bigint;
begin
    select a.* into holder from pg_locks l join pg_stat_activity a using (pid)
    where l.locktype = 'advisory' and l.granted and l.objsubid = 1 and a.datname = current_database()
      and l.classid::bigint = lane >> 32 and l.objid::bigint = lane & 4294967295
      and a.wait_event in ('ClientRead', 'ClientWrite') and a.state_change < clock_timestamp() - interval '5s';
    if holder.state = 'active' then -- a COPY over a slow link also waits for its client, but it moves
        copied := (select c.bytes_processed from pg_stat_progress_copy c where c.pid = holder.pid);
        perform pg_sleep(1), pg_stat_clear_snapshot();
        if not exists (select from pg_stat_activity a left join pg_stat_progress_copy c using (pid)
                       where a.pid = holder.pid and a.state_change = holder.state_change
                         and c.bytes_processed is not distinct from copied) then
            return;
        end if;
    end if;
    perform pg_terminate_backend(holder.pid);
exception when insufficient_privilege then null; -- another role's: it is left to its timeouts
end $$;

-- Opens a batch on a lane or, where `lane_id` is 0, on the queue's waiting jobs. `verdict` is go, busy, paused or
-- foreign. Pauses and orders are read after the locks are held, so that whoever wrote one can wait for the holders.
create function weir.begin_batch(
    installation_id bigint, queue_name text, lane_id bigint, store_name text, target text, is_function boolean,
    lock_timeout_ms bigint, category text, after_lane bigint, after_jobs bigint,
    out verdict text, out fingerprint text, out has_orders boolean,
    out jobs bigint, out rows bigint, out bytes bigint, out next_row integer, out next_offset integer,
    out backend_pid integer
) language plpgsql as $$
begin
    perform weir.prepare_transaction(lock_timeout_ms), set_config('weir.job', ',0,,' || category, true),
            pg_advisory_xact_lock_shared(weir.queue_lock(queue_name));
    backend_pid := pg_backend_pid();
    if not exists (select from weir.installation i where i.id = installation_id) then
        verdict := 'foreign';
        return;
    end if;
    if lane_id <> 0 then
        if not pg_try_advisory_xact_lock(lane_id) then
            perform weir.evict_silent_holder(lane_id);
            verdict := 'busy';
            return;
        end if;
        loop
            select l.jobs, l.rows, l.bytes, l.next_row, l.next_offset into jobs, rows, bytes, next_row, next_offset
            from weir.lanes l where l.id = lane_id for no key update;
            exit when found;
            insert into weir.lanes (id, queue, store) values (lane_id, queue_name, store_name) on conflict do nothing;
        end loop;
    end if;
    if after_lane <> 0 and not exists (select from weir.lanes l where l.id = after_lane and l.jobs >= after_jobs) then
        verdict := 'busy';
        return;
    end if;
    select case when exists (select from weir.pauses p where p.queue = queue_name) then 'paused' else 'go' end,
           exists (select from weir.orders o where o.lane = lane_id and o.number >= jobs)
    into verdict, has_orders;
    fingerprint := weir.fingerprint(target, is_function);
end $$;

-- Closes a batch: moves the lane's position and counts or, where `lane_id` is 0, adds a tally.
-- False if the target has changed since the rows were read against it; the caller then rolls back.
create function weir.finish_batch(
    queue_name text, lane_id bigint, target text, is_function boolean, fingerprint text,
    to_jobs bigint, to_rows bigint, to_bytes bigint, to_row integer, to_offset integer, known_rows bigint,
    n_pending bigint, n_delayed bigint, n_written bigint, n_skipped bigint, n_failed bigint, n_expired bigint,
    n_cancelled bigint
) returns boolean language plpgsql as $$
begin
    if lane_id = 0 then
        insert into weir.tallies (queue, pending, delayed, written, skipped, failed, expired, cancelled)
        values (queue_name, n_pending, n_delayed, n_written, n_skipped, n_failed, n_expired, n_cancelled);
    else
        update weir.lanes
        set jobs = to_jobs, rows = to_rows, bytes = to_bytes, next_row = to_row, next_offset = to_offset,
            tail_rows = greatest(tail_rows, known_rows, to_rows + to_row), delayed = delayed + n_delayed,
            written = written + n_written, skipped = skipped + n_skipped, failed = failed + n_failed,
            expired = expired + n_expired, cancelled = cancelled + n_cancelled, written_at = now()
        where id = lane_id;
    end if;
    return fingerprint is null or fingerprint is not distinct from weir.fingerprint(target, is_function);
end $$;

-- Locks due jobs for a batch: this worker's share of them, so that slow ones spread over the workers.
create function weir.take_due_jobs(
    queue_name text, category_name text, due timestamptz, most_rows integer, most_bytes integer, workers integer
) returns table (piece weir.jobs, more boolean) language plpgsql as $$
declare
    waiting bigint := (select count(*) from (
        select from weir.jobs j where j.queue = queue_name and j.category = category_name and j.run_at <= due
        order by j.run_at limit most_rows::bigint * workers) d);
    share bigint := (waiting + workers - 1) / workers;
    due_jobs cursor for
        select * from weir.jobs j where j.queue = queue_name and j.category = category_name and j.run_at <= due
        order by j.run_at, j.id for update skip locked;
begin
    for taken in due_jobs loop -- a cursor locks only the rows that it fetches
        piece := taken;
        waiting := waiting - 1;
        share := share - 1;
        most_rows := most_rows - taken.rows;
        most_bytes := most_bytes - octet_length(taken.body);
        more := waiting > 0;
        return next;
        exit when share <= 0 or most_rows <= 0 or most_bytes <= 0;
    end loop;
end $$;

-- Gives, for each job in turn, the earlier job that holds its key, if there is one, and whether their bodies agree.
create function weir.claim_keys(
    queue_name text, span interval, hashes uuid[], job_ids uuid[], body_hashes bigint[], times timestamptz[]
) returns table (first_job uuid, same_body boolean) language plpgsql as $$
declare
    claim record;
    held weir.keys;
begin
    -- Sorted, so that two batches cannot deadlock. The update that never happens locks the keys that are there.
    insert into weir.keys (hash, queue, job, body_hash, accepted_at)
    select distinct on (c.hash) c.hash, queue_name, c.job, c.body_hash, c.at
    from unnest(hashes, job_ids, body_hashes, times) with ordinality c (hash, job, body_hash, at, place)
    order by c.hash, c.place
    on conflict (hash) do update set job = excluded.job where false;

    for claim in select * from unnest(hashes, job_ids, body_hashes, times) c (hash, job, body_hash, at) loop
        select * into held from weir.keys k where k.hash = claim.hash;
        if claim.at > held.accepted_at + span then
            insert into weir.keys values (gen_random_uuid(), queue_name, held.job, held.body_hash, held.accepted_at, claim.hash);
            update weir.keys k set job = claim.job, body_hash = claim.body_hash, accepted_at = claim.at
            where k.hash = claim.hash returning * into held;
        elsif claim.at < held.accepted_at - span then
            select * into held from weir.keys k
            where k.earlier_of = claim.hash and k.accepted_at between claim.at - span and claim.at + span
            order by k.job = claim.job desc limit 1;
            if not found then
                insert into weir.keys values (gen_random_uuid(), queue_name, claim.job, claim.body_hash, claim.at, claim.hash)
                returning * into held;
            end if;
        end if;
        first_job := nullif(held.job, claim.job);
        same_body := held.body_hash = claim.body_hash;
        return next;
    end loop;
end $$;

create function weir.ended_state(o weir.outcomes) returns text language sql immutable as $$
    select case when o.duplicate_of is not null then 'duplicate'
                when o.failed + o.expired + o.cancelled = 0 then 'done'
                when o.failed + o.expired + o.cancelled < o.rows then 'partial'
                when o.failed > 0 then 'failed'
                when o.cancelled > 0 then 'cancelled'
                else 'expired' end
$$;

-- Null for a job that has no record.
create function weir.job_state(job uuid) returns text language plpgsql stable as $$
begin
    return coalesce(
        (select case when bool_and(j.delayed and j.run_at > now()) then 'delayed' else 'queued' end
         from weir.jobs j where j.job = job_state.job having count(*) > 0),
        (select case when o.in_lane then 'queued' else weir.ended_state(o) end
         from weir.outcomes o where o.job = job_state.job));
end $$;

-- Ends those of the groups that are closed and have nothing left to run, and makes their callbacks.
create function weir.settle_groups(group_ids uuid[]) returns void language plpgsql as $$
begin
    -- Of two transactions that each finish a last job, the second to get the lock sees the work of both.
    perform from weir.groups g where g.id = any (group_ids) order by g.id for no key update;
    with ended as (
        update weir.groups g set ended_at = clock_timestamp()
        where g.id = any (group_ids) and g.ended_at is null and g.seen_jobs >= g.expected_jobs
          and not exists (select from weir.jobs j where j.group_id = g.id)
          and not exists (select from weir.calls c where c.group_id = g.id)
        returning g.id, g.callback)
    insert into weir.calls (callback, category, info, run_at)
    select e.callback, 'SQL', jsonb_build_object('job', null, 'queue', null, 'group', e.id, 'status', s.status), now()
    from ended e, lateral (
        select case when coalesce(sum(o.failed + o.expired + o.cancelled), 0) = 0 then 'done'
                    when sum(o.failed + o.expired + o.cancelled) < sum(o.rows) then 'partial'
                    else 'failed' end as status
        from weir.outcomes o where o.group_id = e.id) s
    where e.callback is not null;
end $$;

-- Ends those of the jobs that have no row left anywhere. The caller has just written, and so locked, their outcomes.
create function weir.settle_jobs(job_ids uuid[]) returns void language plpgsql as $$
declare
    group_ids uuid[];
begin
    with ended as (
        select o.*, weir.ended_state(o) as state from weir.outcomes o
        where o.job = any (job_ids) and o.ended_at is null and not o.in_lane
          and not exists (select from weir.jobs j where j.job = o.job)
    ), marked as (
        update weir.outcomes o set ended_at = clock_timestamp(), callback_rows = null from ended e where o.job = e.job
    ), freed as (
        delete from weir.keys k using ended e
        where (k.hash = e.key_hash or k.earlier_of = e.key_hash) and k.job = e.job and e.state in ('expired', 'cancelled')
    )
    insert into weir.calls (callback, queue, category, job, group_id, rows, info, run_at)
    select c.name, e.queue, coalesce((select q.category from weir.queues q where q.name = e.queue), 'SQL'), e.job,
           e.group_id, e.callback_rows,
           jsonb_build_object('job', e.job, 'queue', e.queue, 'group', e.group_id, 'status', e.state, 'name', e.name),
           now()
    from ended e, lateral (
        select e.callback where e.duplicate_of is null union select e.on_failure where e.failed > 0) c (name)
    where c.name is not null;

    group_ids := array(select distinct o.group_id from weir.outcomes o where o.job = any (job_ids));
    if group_ids <> '{null}' then
        perform weir.settle_groups(group_ids);
    end if;
end $$;

-- Adds what a batch did with some jobs to their outcomes, counts those that have left their lanes in their groups,
-- and settles them.
create function weir.note_outcomes(queue_name text, from_lane boolean, notes weir.outcomes[]) returns void
language plpgsql as $$
begin
    insert into weir.outcomes as o (job, queue, rows, failed, expired, cancelled, duplicate_of, key_hash, name, group_id,
                                    callback, on_failure, callback_rows, in_lane)
    select n.job, queue_name, n.rows, n.failed, n.expired, n.cancelled, n.duplicate_of, n.key_hash, n.name, n.group_id,
           n.callback, n.on_failure, n.callback_rows, n.in_lane
    from unnest(notes) n order by n.job
    on conflict (job) do update
    set failed = o.failed + excluded.failed, expired = o.expired + excluded.expired,
        cancelled = o.cancelled + excluded.cancelled, on_failure = coalesce(o.on_failure, excluded.on_failure),
        callback_rows = case when o.ended_at is null then coalesce(o.callback_rows, excluded.callback_rows) end,
        in_lane = case when from_lane then excluded.in_lane else o.in_lane end;

    if from_lane and exists (select from unnest(notes) n where n.group_id is not null) then
        perform from weir.groups g where g.id in (select n.group_id from unnest(notes) n) order by g.id
        for no key update;
        -- A client that retries a post counts it once.
        update weir.groups g set seen_jobs = g.seen_jobs + s.jobs
        from (select n.group_id, count(*) as jobs from unnest(notes) n
              where not n.in_lane and not exists (
                  select from weir.outcomes f where f.job = n.duplicate_of and f.group_id = n.group_id)
              group by 1) s
        where g.id = s.group_id;
    end if;
    perform weir.settle_jobs(array(select n.job from unnest(notes) n));
end $$;

-- When the next waiting job of each queue and category is due, and the next call of each callback and category.
-- It steps through the indexes, so a million waiting jobs cost no more than one.
create function weir.due_work() returns table (is_call boolean, name text, category text, run_at bigint)
language plpgsql stable as $$
begin
    return query
    with recursive firsts as (
        (select j.queue, j.category, j.run_at from weir.jobs j order by 1, 2, 3 limit 1)
        union all
        select n.* from firsts f, lateral (
            select j.queue, j.category, j.run_at from weir.jobs j
            where (j.queue, j.category) > (f.queue, f.category) order by 1, 2, 3 limit 1) n)
    select false, f.queue, f.category, weir.to_micros(f.run_at) from firsts f;
    return query
    with recursive firsts as (
        (select c.callback, c.category, c.run_at from weir.calls c order by 1, 2, 3 limit 1)
        union all
        select n.* from firsts f, lateral (
            select c.callback, c.category, c.run_at from weir.calls c
            where (c.callback, c.category) > (f.callback, f.category) order by 1, 2, 3 limit 1) n)
    select true, f.callback, f.category, weir.to_micros(f.run_at) from firsts f where f.run_at is not null;
end $$;
