-- Jobs that wait in weir.jobs. Due times cross between weir and PostgreSQL as intervals from now, so that the two
-- clocks need not agree. Every function that changes the table also counts the change.

-- What a waiting job adds to its queue's counts.
create function internal.waiting_counts(delayed boolean, rows bigint, bytes bigint)
returns table (name text, amount bigint) language sql immutable as $$
    values (case when delayed then 'delayed' else 'pending' end, rows), ('waiting_bytes', bytes)
$$;

-- A null body lies in weir.job_bodies. Where the two clocks nearly agree, the intervals count from `sent_at`, so that a
-- job keeps the very run_at that its process showed before.
create function internal.add_waiting_jobs(
    queue_name text, sent_at timestamptz, job_ids uuid[], categories text[], run_ins interval[], expires_ins interval[],
    first_rows bigint[], row_counts bigint[], offsets bigint[], attempts_used bigint[], accepted_ats timestamptz[],
    job_options bytea[], bodies bytea[], body_sizes bigint[], part_end_lists text[], group_ids uuid[], sqlstates text[],
    details text[], need_partitions boolean[], are_held boolean[], are_delayed boolean[]
) returns void language plpgsql as $$
declare
    start timestamptz := case when statement_timestamp() - sent_at between '0' and '100 ms' then sent_at
                              else statement_timestamp() end;
begin
    with added as (
        insert into weir.jobs (queue, category, job, run_at, expires_at, delayed, first_row, rows, next_offset, attempts,
                               accepted_at, options, body, body_bytes, part_ends, group_id, sqlstate, detail,
                               needs_partition, held)
        select queue_name, w.category, w.job, start + least(w.run_in, w.expires_in),
               start + w.expires_in, w.delayed, w.first_row, w.rows, w.next_offset, w.attempts,
               w.accepted_at, w.options, w.body, w.body_bytes, w.part_ends::integer[], w.group_id, w.sqlstate, w.detail,
               w.needs_partition, w.held
        from unnest(job_ids, run_ins, expires_ins, first_rows, row_counts, offsets, attempts_used, accepted_ats,
                    job_options, bodies, body_sizes, part_end_lists, group_ids, sqlstates, details, need_partitions,
                    are_held, categories, are_delayed)
             w (job, run_in, expires_in, first_row, rows, next_offset, attempts, accepted_at, options, body, body_bytes,
                part_ends, group_id, sqlstate, detail, needs_partition, held, category, delayed)
        returning delayed, rows, body_bytes)
    insert into weir.count_changes (queue, name, amount)
    select queue_name, c.name, sum(c.amount) from added a, internal.waiting_counts(a.delayed, a.rows, a.body_bytes) c
    group by c.name;
end $$;

-- The body's header, followed by at least `wanted` bytes from `from_offset` on, up to the end of a row. `omitted` bytes
-- are left out between the two. A body with no `part_ends` comes whole.
create function internal.body_part(body bytea, part_ends integer[], from_offset integer, wanted bigint)
returns table (data bytea, omitted integer, is_cut boolean) language sql immutable as $$
    select substring(body from 1 for header) || substring(body from from_offset + 1 for stop - from_offset),
           from_offset - header, stop < octet_length(body)
    from least(part_ends[1], from_offset) header,
         coalesce((select min(e) from unnest(part_ends[2:]) e where e >= from_offset + wanted), octet_length(body)) stop
$$;

create function internal.read_waiting_part(row_id bigint, from_offset bigint, wanted bigint)
returns table (data bytea, omitted integer, is_cut boolean) language sql as $$
    select p.* from weir.jobs j left join weir.job_bodies b on j.body is null and b.job = j.job,
         internal.body_part(coalesce(j.body, b.body), j.part_ends, from_offset::integer, wanted) p
    where j.id = row_id
$$;

-- Locks due jobs for a batch: this worker's share of them, so that slow ones spread over the workers.
create function internal.take_due_jobs(queue_name text, category_name text, max_rows bigint, max_bytes bigint,
                                       workers bigint)
returns table (row_id bigint, job uuid, first_row integer, rows integer, next_offset integer, attempts integer,
               accepted_at timestamptz, expires_in interval, options bytea, group_id uuid, sqlstate_before text,
               is_indexed boolean, data bytea, omitted integer, is_cut boolean, more_are_due boolean, place bigint,
               due_at timestamptz)
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    due timestamptz := clock_timestamp();
    waiting bigint := (select count(*) from (
        select from weir.jobs j where j.queue = queue_name and j.category = category_name and j.run_at <= due
        order by j.run_at limit max_rows * workers) d);
    share bigint := (waiting + workers - 1) / workers;
    body bytea;
    ends integer[];
    due_jobs refcursor;
begin
    if category_name = '(ordered)' then -- none of these may be skipped while a cancel looks at it
        perform from weir.jobs j where j.queue = queue_name and j.category = category_name and j.run_at <= due
        order by j.run_at, j.id limit share for update;
    end if;
    open due_jobs for -- a cursor locks only the rows that it fetches
        select j.id, j.job, j.first_row, j.rows, j.next_offset, j.attempts, j.accepted_at, j.expires_at - due, j.options,
               j.group_id, j.sqlstate, j.part_ends, coalesce(j.body, (select b.body from weir.job_bodies b where b.job = j.job)),
               (select h.place from weir.holds h where h.row_id = j.id limit 1), j.run_at
        from weir.jobs j where j.queue = queue_name and j.category = category_name and j.run_at <= due
        order by j.run_at, j.id for update of j skip locked;
    loop
        fetch due_jobs into row_id, job, first_row, rows, next_offset, attempts, accepted_at, expires_in, options,
                            group_id, sqlstate_before, ends, body, place, due_at;
        exit when not found;
        is_indexed := ends is not null;
        if is_indexed then
            select p.* into data, omitted, is_cut from internal.body_part(body, ends, next_offset,
                least(max_bytes, (octet_length(body) - next_offset) * max_rows / greatest(rows, 1))) p;
        else
            data := body;
            omitted := 0;
            is_cut := false;
        end if;
        waiting := waiting - 1;
        share := share - 1;
        max_rows := max_rows - rows;
        max_bytes := max_bytes - octet_length(data);
        more_are_due := waiting > 0;
        return next;
        exit when share <= 0 or max_rows <= 0 or max_bytes <= 0;
    end loop;
    close due_jobs;
end $$;

-- Moves the bodies of these rows to weir.job_bodies, for jobs that have not ended and have none there yet.
create function internal.keep_waiting_bodies(row_ids bigint[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    waiting record;
begin
    for waiting in
        select j.id from weir.jobs j
        where j.id = any (row_ids) and j.body is not null
          and not exists (select from weir.outcomes o where o.job = j.job and o.ended_at is not null offset 0)
        order by j.job, j.id
    loop
        insert into weir.job_bodies (job, options, body) select j.job, j.options, j.body from weir.jobs j
        where j.id = waiting.id on conflict do nothing;
        update weir.jobs j set body = null where j.id = waiting.id and found;
    end loop;
end $$;

-- The first `row_counts` rows of each are dealt with. Where the offset is null, that was all of them.
create function internal.use_waiting_jobs(queue_name text, row_ids bigint[], row_counts bigint[], offsets bigint[],
                                          part_end_lists text[])
returns void language plpgsql set enable_seqscan = off set jit = off as $$
begin
    with used as (
        select * from unnest(row_ids, row_counts, offsets, part_end_lists) u (id, rows, next_offset, part_ends)
    ), begun as (
        update weir.jobs j
        set first_row = j.first_row + u.rows, rows = j.rows - u.rows, next_offset = u.next_offset,
            part_ends = coalesce(u.part_ends::integer[], j.part_ends)
        from used u where j.id = any (array(select id from used where next_offset is not null)) and j.id = u.id
        returning j.delayed, u.rows, 0 as bytes
    ), finished as (
        delete from weir.jobs j where j.id = any (array(select id from used where next_offset is null))
        returning j.delayed, j.rows, j.body_bytes
    )
    insert into weir.count_changes (queue, name, amount)
    select queue_name, c.name, -sum(c.amount)
    from (table begun union all table finished) w, internal.waiting_counts(w.delayed, w.rows, w.bytes) c
    group by c.name;
end $$;

-- Moves rows of weir.jobs, which the caller has locked, each by its delay from now, but never past its expiry. A row
-- with a number of attempts has just had the last of them, and failed for the reason given. Unless it keeps its place,
-- a row leaves its queue's order.
create function internal.postpone_waiting_jobs(
    row_ids bigint[], run_ins interval[], attempts_used bigint[] default '{}', sqlstates text[] default '{}',
    details text[] default '{}', need_partitions boolean[] default '{}', are_held boolean[] default '{}',
    keep_places boolean[] default '{}'
) returns void language plpgsql set enable_seqscan = off set jit = off as $$
begin
    insert into weir.count_changes (queue, name, amount)
    select j.queue, c.name, sum(c.amount * side.sign)
    from unnest(row_ids, run_ins) p (id, run_in), lateral (select * from weir.jobs j where j.id = p.id offset 0) j,
         lateral (values (not j.delayed, 1), (j.delayed, -1)) side (delayed, sign),
         internal.waiting_counts(side.delayed, j.rows, 0) c
    where j.delayed <> (p.run_in > interval '0') group by 1, 2;
    update weir.jobs j
    set run_at = least(statement_timestamp() + p.run_in, j.expires_at), delayed = p.run_in > interval '0',
        held = coalesce(p.held, false), category = case j.category when '(ordered)' then '' else j.category end,
        attempts = coalesce(p.attempts, j.attempts), sqlstate = coalesce(p.sqlstate, j.sqlstate),
        detail = coalesce(p.detail, j.detail), needs_partition = coalesce(p.needs_partition, j.needs_partition)
    from unnest(row_ids, run_ins, attempts_used, sqlstates, details, need_partitions, are_held)
         p (id, run_in, attempts, sqlstate, detail, needs_partition, held)
    where j.id = any (row_ids) and j.id = p.id;
    perform internal.drop_holds(array(select p.id from unnest(row_ids, keep_places) p (id, keeps) where p.keeps is not true));
end $$;

-- After the queue's table has changed: makes the rows due that wait for a partition.
create function internal.wake_partition_rows(queue_name text, max_jobs bigint, out more boolean) language plpgsql as $$
declare
    woken bigint[] := array(select j.id from weir.jobs j where j.queue = queue_name and j.needs_partition
                            limit max_jobs for update skip locked);
begin
    update weir.jobs j set run_at = least(j.run_at, now()), needs_partition = false where j.id = any (woken);
    more := cardinality(woken) = max_jobs;
end $$;

-- Locks all the waiting rows of a job. It is busy if a batch has any of them.
create function internal.lock_waiting_job(job_id uuid, out busy boolean, out is_leased boolean)
language plpgsql as $$
declare
    locked bigint[] := array(select j.id from weir.jobs j where j.job = job_id for update skip locked);
begin
    busy := cardinality(locked) <> (select count(*) from weir.jobs j where j.job = job_id)
            or not internal.may_drop_holds(locked);
    is_leased := exists (
        select from weir.jobs j, internal.leased_rows(j.queue) r where j.id = locked[1] and r.id = any (locked));
end $$;

-- Whether every row of the job that has not expired is waiting.
create function internal.is_waiting_whole(job_id uuid) returns boolean language sql as $$
    select exists (
        select from weir.outcomes o
        where o.job = job_id and o.lane is null
          and o.rows = o.cancelled + o.expired + (select sum(j.rows) from weir.jobs j where j.job = job_id))
$$;

-- Cancels a job only if it is waiting whole.
create function internal.cancel_waiting_job(job_id uuid, out busy boolean, out changed boolean) language plpgsql as $$
begin
    changed := internal.is_waiting_whole(job_id);
    busy := false;
    if changed then
        select l.busy or l.is_leased into busy from internal.lock_waiting_job(job_id) l;
    end if;
    changed := changed and not busy and internal.is_waiting_whole(job_id); -- a batch may have ended in between
    if not changed then
        return;
    end if;
    perform from weir.outcomes o where o.job = job_id for update;
    with removed as (
        delete from weir.jobs j where j.job = job_id returning j.queue, j.delayed, j.rows, j.body_bytes, j.attempts
    ), counted as (
        insert into weir.count_changes (queue, name, amount)
        select r.queue, 'cancelled', sum(r.rows) from removed r group by 1
        union all
        select r.queue, c.name, -sum(c.amount)
        from removed r, internal.waiting_counts(r.delayed, r.rows, r.body_bytes) c group by 1, 2
    )
    update weir.outcomes o set cancelled = o.cancelled + (select sum(r.rows) from removed r),
        attempts = greatest(o.attempts, (select max(r.attempts) from removed r))
    where o.job = job_id;
    perform internal.end_jobs(array[job_id]);
end $$;

-- When the next waiting job of each queue and category is due.
-- It steps through the indexes, so a million waiting jobs cost no more than one. Leased requests are left out.
create function internal.read_due_work() returns table (name text, category text, run_in interval)
language plpgsql set enable_seqscan = off set jit = off as $$
begin
    return query
    with recursive firsts as (
        (select j.queue, j.category, j.run_at from weir.jobs j order by 1, 2, 3 limit 1)
        union all
        select n.* from firsts f, lateral (
            select j.queue, j.category, j.run_at from weir.jobs j
            where (j.queue, j.category) > (f.queue, f.category) order by 1, 2, 3 limit 1) n)
    select f.queue, f.category, free.run_at - clock_timestamp() from firsts f, lateral (
        select j.run_at from weir.jobs j
        where (j.queue, j.category) = (f.queue, f.category) and j.run_at >= f.run_at
          and j.id not in (select r.id from internal.leased_rows(f.queue) r)
        order by j.run_at limit 1) free;
end $$;
