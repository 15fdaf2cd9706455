-- The start and the end of a batch. Called from src/db/batch_start.c and batch_result.c.
--
-- Functions that run often are PL/pgSQL, so that the server keeps their plans even behind a pooler, where weir prepares
-- no statements. A plan may date from when a table was empty, so those that read tables that grow turn sequential scans
-- off.

-- Settings for any transaction of a worker. They end with it. An assignment costs a tenth of a PERFORM.
create function internal.prepare_transaction(own_build text, lock_timeout_ms bigint, statement_timeout_ms bigint default 0,
                                             out installation bigint)
language plpgsql as $$
declare
    ignored text := set_config('lock_timeout', lock_timeout_ms::text, true)
                 || set_config('statement_timeout', statement_timeout_ms::text, true)
                 || set_config('idle_in_transaction_session_timeout', '15s', true);
begin
    if current_setting('synchronous_commit') = 'off' then -- jobs are deleted after this commit, so it must be durable
        ignored := set_config('synchronous_commit', 'local', true);
    end if;
    -- Or a dead worker's statement runs on.
    if statement_timeout_ms = 0 and current_setting('client_connection_check_interval', true) = '0' then
        begin
            ignored := set_config('client_connection_check_interval', '1s', true);
        exception when invalid_parameter_value then null; -- a server on Windows cannot check
        end;
    end if;
    installation := internal.check_build(own_build);
end $$;

-- Starts a batch on a lane or, where `lane_id` is 0, on the queue's waiting jobs. Pauses and job commands are read
-- after the locks are held, so that whoever wrote one can wait for the batches that may have missed it.
-- `target` is null if the caller needs no fingerprint.
create function internal.start_batch(
    own_build text, installation_id bigint, queue_name text, lane_id bigint, store_name text, target text,
    is_function boolean, lock_timeout_ms bigint, category text, after_lane bigint, after_jobs bigint,
    keeps_order boolean, process_name text,
    out busy boolean, out paused boolean, out has_commands boolean, out is_serial boolean, out had_conflicts boolean,
    out has_ordered_jobs boolean, out has_other_journal boolean, out has_holds boolean,
    out server_time timestamptz, out fingerprint text,
    out jobs bigint, out rows bigint, out bytes bigint, out next_row integer, out next_offset integer,
    out backend_pid integer
) language plpgsql as $$
begin
    backend_pid := pg_backend_pid();
    server_time := statement_timestamp();
    busy := true;
    if internal.prepare_transaction(own_build, lock_timeout_ms) is distinct from installation_id then
        return;
    end if;
    perform set_config('weir.job', ',0,,' || category, true),
            pg_advisory_xact_lock_shared(internal.queue_lock(queue_name));
    if lane_id <> 0 then
        if not pg_try_advisory_xact_lock(lane_id) then
            perform internal.evict_silent_holder(lane_id);
            return;
        end if;
        loop
            select l.jobs, l.rows, l.bytes, l.next_row, l.next_offset into jobs, rows, bytes, next_row, next_offset
            from weir.lanes l where l.id = lane_id for no key update;
            exit when found;
            insert into weir.lanes (id, queue, store) values (lane_id, queue_name, store_name) on conflict do nothing;
        end loop;
    end if;
    if after_lane <> 0 then -- apart from the next condition, which would be planned for every batch
        if not exists (select from weir.lanes l where l.id = after_lane and l.jobs >= after_jobs) then
            return;
        end if;
    end if;
    if keeps_order and lane_id <> 0 and internal.waits_for_earlier_epoch(queue_name, lane_id) then
        return;
    end if;
    has_ordered_jobs := keeps_order and internal.has_ordered_jobs(queue_name);
    has_other_journal := (has_ordered_jobs or keeps_order and lane_id = 0)
                         and internal.has_other_journal(queue_name, process_name);
    select now() < c.serial_until, now() < c.serial_until + interval '1 minute' into is_serial, had_conflicts
    from weir.conflicts c where c.queue = queue_name;
    -- A serial queue's batches wait briefly, because their snapshots keep the dead versions of its hot rows.
    if not internal.take_turn(queue_name, coalesce(is_serial, false) or has_ordered_jobs or keeps_order and lane_id = 0,
                              case when is_serial then '50ms' else '1s' end) then
        return;
    end if;
    select false, exists (select from weir.pauses p where p.queue = queue_name),
           exists (select from weir.job_commands c where c.lane = lane_id and c.number >= jobs)
    into busy, paused, has_commands;
    has_holds := keeps_order and internal.has_holds(queue_name);
    fingerprint := internal.fingerprint(target, is_function);
end $$;

-- Starts a batch that has not waited to be told how things stand. It takes the same locks in the same order as
-- start_batch, and raises where that would have had anything to report.
create function internal.assume_start(
    own_build text, installation_id bigint, queue_name text, lane_id bigint, category text, keeps_order boolean,
    after_lane bigint, after_jobs bigint, at_job bigint, at_row bigint, lock_timeout_ms bigint, statement_timeout_ms bigint
) returns void language plpgsql set plan_cache_mode = force_generic_plan as $$
begin
    if internal.prepare_transaction(own_build, lock_timeout_ms, statement_timeout_ms) = installation_id
       and set_config('weir.job', ',0,,' || category, true) is not null
       and pg_try_advisory_xact_lock_shared(internal.queue_lock(queue_name)) and pg_try_advisory_xact_lock(lane_id) then
        perform from weir.lanes l
        where l.id = lane_id and l.jobs = at_job and l.next_row = at_row
          and (after_lane = 0 or exists (select from weir.lanes a where a.id = after_lane and a.jobs >= after_jobs))
          and not exists (select from weir.pauses p where p.queue = queue_name)
          and not exists (select from weir.job_commands c where c.lane = lane_id and c.number >= at_job)
          and not exists (select from weir.conflicts c
                          where c.queue = queue_name and now() < c.serial_until + interval '1 minute')
        for no key update;
        if found and pg_try_advisory_xact_lock_shared(internal.turn_lock(queue_name))
           and not (keeps_order and (internal.has_ordered_jobs(queue_name) or internal.has_holds(queue_name)
                                     or internal.waits_for_earlier_epoch(queue_name, lane_id))) then
            return;
        end if;
    end if;
    raise exception 'the batch has not found things as it had assumed' using errcode = 'WR031';
end $$;

-- Moves the lane's position, and counts the batch's rows. It raises if the target has changed since the rows were read
-- against it.
create function internal.finish_batch(
    queue_name text, lane_id bigint, target text, is_function boolean, fingerprint text,
    to_jobs bigint, to_rows bigint, to_bytes bigint, to_row bigint, to_offset bigint, known_rows bigint,
    count_names text[], amounts bigint[]
) returns void language plpgsql as $$
declare
    ignored text := set_config('statement_timeout', '0', true);
begin
    if lane_id = 0 then
        insert into weir.count_changes (queue, name, amount)
        select queue_name, c.name, c.amount from unnest(count_names, amounts) c (name, amount) where c.amount <> 0;
    else
        update weir.lanes
        set jobs = to_jobs, rows = to_rows, bytes = to_bytes, next_row = to_row, next_offset = to_offset,
            tail_rows = greatest(tail_rows, known_rows, to_rows + to_row), written_at = now(),
            written = written + amounts[array_position(count_names, 'written')],
            skipped = skipped + amounts[array_position(count_names, 'skipped')],
            failed = failed + amounts[array_position(count_names, 'failed')],
            expired = expired + amounts[array_position(count_names, 'expired')],
            cancelled = cancelled + amounts[array_position(count_names, 'cancelled')]
        where id = lane_id;
    end if;
    if fingerprint is not null and fingerprint is distinct from internal.fingerprint(target, is_function) then
        raise exception 'the target of the batch has changed' using errcode = 'WR031';
    end if;
    if current_setting('weir.has_enqueued', true) = 'true' then
        raise info 'the batch has enqueued jobs' using errcode = 'WR022'; -- a client gets every INFO
    end if;
end $$;

create function internal.add_gaps(queue_name text, lane_id bigint, first_jobs bigint[], end_jobs bigint[],
                                  row_counts bigint[], details text[]) returns void language sql as $$
    insert into weir.gaps (queue, lane, first_job, end_job, rows, detail)
    select queue_name, lane_id, g.* from unnest(first_jobs, end_jobs, row_counts, details) g
    on conflict do nothing
$$;
