-- What is recorded about a job, and what happens when it ends. src/job/state.c turns these facts into its state.

create function internal.add_job_bodies(job_ids uuid[], job_options bytea[], bodies bytea[]) returns void
language sql as $$
    insert into weir.job_bodies (job, options, body) select * from unnest(job_ids, job_options, bodies)
    on conflict do nothing
$$;

create function internal.has_job_body(job_id uuid, out is_kept boolean) language sql stable as $$
    select exists (select from weir.job_bodies b where b.job = job_id)
$$;

-- Ends those of the jobs that have no row left in a lane or in weir.jobs, makes their callbacks, and ends their groups
-- if they were the last. The caller has just written, and so locked, their outcomes.
create function internal.end_jobs(job_ids uuid[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    queues text[];
    calls text[];
    group_ids uuid[];
begin
    with ended as (
        update weir.outcomes o set ended_at = clock_timestamp()
        where o.job = any (job_ids) and o.ended_at is null and o.lane is null
          and not exists (select from weir.jobs j where j.job = o.job offset 0)
        returning o.*
    ), untried as ( -- no row of these was tried, so their idempotency keys are free again
        select e.job, e.key_hash from ended e where e.expired + e.cancelled >= greatest(e.rows, 1) and e.failed = 0
    ), freed as (
        delete from weir.keys k
        where (k.hash = any (array(select key_hash from untried)) or k.earlier_of = any (array(select key_hash from untried)))
          and k.job in (select job from untried)
    ), called as materialized (
        select e.*, c.name as called, gen_random_uuid() as id
        from ended e, lateral (
            select e.callback where e.duplicate_of is null union select e.on_failure where e.failed > 0) c (name)
        where c.name is not null
    ), using_bodies as (
        insert into weir.body_users (call_job, job) select internal.call_job(c.id), c.job from called c
    ), unwanted as (
        delete from weir.job_bodies b where b.job = any (array(select job from ended except select job from called))
    )
    select array_agg('callback:' || c.called), array_agg(c.group_id),
           array_agg(json_build_object('id', c.id, 'job', c.job, 'queue', c.queue, 'group', c.group_id, 'rows', c.rows,
                                       'failed', c.failed, 'expired', c.expired, 'cancelled', c.cancelled,
                                       'is_duplicate', c.duplicate_of is not null, 'name', c.name)::text)
    into queues, group_ids, calls from called c;
    if calls is not null then
        perform internal.add_calls(queues, calls, group_ids, '{}');
    end if;

    group_ids := array(select distinct o.group_id from weir.outcomes o where o.job = any (job_ids));
    if group_ids <> '{null}' then
        perform internal.end_groups(group_ids);
    end if;
end $$;

-- Adds what a batch did with some jobs to their outcomes, and ends those that are finished. Where `lane_id` is 0 the
-- rows came from weir.jobs, and one job may then be listed several times.
create function internal.add_outcomes(
    queue_name text, job_ids uuid[], row_counts bigint[], failed_counts bigint[], expired_counts bigint[],
    cancelled_counts bigint[], left_in_lane bigint[], duplicates_of uuid[], key_hashes uuid[], names text[],
    group_ids uuid[], callbacks text[], failure_callbacks text[], accepted_ats timestamptz[], attempts_used bigint[],
    lane_id bigint default 0
) returns void language plpgsql set enable_seqscan = off set jit = off as $$
begin
    if internal.is_callback(queue_name) then
        perform internal.end_calls(job_ids, group_ids);
        return;
    end if;
    insert into weir.outcomes as o (job, queue, rows, failed, expired, cancelled, lane, rows_in_lane, duplicate_of,
                                    key_hash, name, group_id, callback, on_failure, accepted_at, attempts)
    select distinct on (n.job) n.job, queue_name, sum(n.rows) over same, sum(n.failed) over same,
           sum(n.expired) over same, sum(n.cancelled) over same, case when n.in_lane > 0 then lane_id end, n.in_lane,
           n.duplicate_of, n.key_hash, n.name, n.group_id, n.callback, n.on_failure, n.accepted_at,
           max(n.attempts) over same
    from unnest(job_ids, row_counts, failed_counts, expired_counts, cancelled_counts, left_in_lane, duplicates_of,
                key_hashes, names, group_ids, callbacks, failure_callbacks, accepted_ats, attempts_used)
         n (job, rows, failed, expired, cancelled, in_lane, duplicate_of, key_hash, name, group_id, callback, on_failure,
            accepted_at, attempts)
    window same as (partition by n.job)
    order by n.job
    on conflict (job) do update
    set failed = o.failed + excluded.failed, expired = o.expired + excluded.expired,
        cancelled = o.cancelled + excluded.cancelled, on_failure = coalesce(o.on_failure, excluded.on_failure),
        accepted_at = coalesce(o.accepted_at, excluded.accepted_at), attempts = greatest(o.attempts, excluded.attempts),
        noted_at = clock_timestamp(),
        lane = case when lane_id = 0 then o.lane else excluded.lane end,
        rows_in_lane = case when lane_id = 0 then o.rows_in_lane else excluded.rows_in_lane end;

    if lane_id <> 0 and array_remove(group_ids, null) <> '{}' then
        perform from weir.groups g where g.id = any (group_ids) order by g.id for no key update;
        -- A group counts the jobs that have left their lanes. A client that retries a post, with its key, counts it once.
        update weir.groups g set seen_jobs = g.seen_jobs + s.jobs
        from (select n.group_id, count(*) as jobs
              from unnest(group_ids, left_in_lane, duplicates_of, key_hashes) n (group_id, in_lane, duplicate_of, key_hash)
              where n.in_lane = 0 and not exists (
                  select from weir.outcomes f
                  where (f.job, f.group_id, f.key_hash) = (n.duplicate_of, n.group_id, n.key_hash) offset 0)
              group by 1) s
        where g.id = any (group_ids) and g.id = s.group_id;
    end if;
    perform internal.end_jobs(job_ids);
end $$;

-- For the thousands of clients that may wait: which jobs have left their lanes or are cancelled, by their index from 1.
-- Of one that `is_plain` there is no record, so read_jobs would tell no more.
create function internal.find_moved_jobs(job_ids uuid[], lane_ids bigint[], numbers bigint[])
returns table (index bigint, is_plain boolean) language plpgsql stable as $$
declare
    lanes constant bigint[] := array(select distinct unnest(lane_ids));
    positions constant bigint[] := array(select (select l.jobs from weir.lanes l where l.id = a.lane)
                                         from unnest(lanes) a (lane));
    first_number constant bigint := (select min(n) from unnest(numbers) n);
    has_gaps constant boolean := exists (select from weir.gaps g where g.lane = any (lanes) and g.end_job > first_number);
    passed constant uuid[] := array(select a.job from unnest(job_ids, lane_ids, numbers) a (job, lane, number)
                                    where a.number < positions[array_position(lanes, a.lane)]);
begin
    return query
    select a.n, a.has_passed and not has_gaps and a.job not in (
        select o.job from weir.outcomes o where o.job = any (passed)
        union all select j.job from weir.jobs j where j.job = any (passed)
        union all select f.job from weir.failed_rows f where f.job = any (passed))
    from (select a.*, coalesce(a.number < positions[array_position(lanes, a.lane)], false) as has_passed
          from unnest(job_ids, lane_ids, numbers) with ordinality a (job, lane, number, n)) a
    where a.has_passed or (a.lane, a.number) in (
        select c.lane, c.number from weir.job_commands c
        where c.lane = any (lanes) and c.number >= first_number and c.confirmed);
end $$;

-- All that is known of each job, with its index from 1. OFFSET 0 keeps each look-up an index scan.
create function internal.read_jobs(job_ids uuid[], lane_ids bigint[], numbers bigint[])
returns table (index bigint, read_at timestamptz, queue text, lane_is_known boolean, passed_jobs bigint,
               next_row integer, reported_jobs bigint, lane_is_lost boolean, gap text, command_run_at timestamptz,
               cancel_is_confirmed boolean, has_outcome boolean, rows integer, failed integer, expired integer,
               cancelled integer, duplicate_of uuid, name text, group_id uuid, partly_in_lane boolean,
               waiting_run_at timestamptz, waiting_is_delayed boolean, has_failed_rows boolean, is_repeat boolean)
language plpgsql stable as $$
begin
    return query
    with asked as materialized (
        select a.*, l.queue, l.store, l.jobs, l.next_row, c.run_at, c.confirmed
        from unnest(job_ids, lane_ids, numbers) with ordinality a (job, lane, number, n)
        left join lateral (select * from weir.lanes l where l.id = a.lane offset 0) l on true
        left join lateral (select * from weir.job_commands c where (c.lane, c.number) = (a.lane, a.number) offset 0) c
            on true
    )
    select m.n, now(), coalesce(o.queue, w.queue, m.queue, h.queue), coalesce(m.queue, h.queue) is not null, m.jobs,
           m.next_row, h.jobs,
           case when (coalesce(h.store, m.store) in (select s.name from weir.stores s where not s.durable) or h.is_given_up)
                     and m.number >= coalesce(m.jobs, 0)
                then (select t.is_lost from internal.lane_totals() t where t.id = m.lane) end,
           (select g.detail from weir.gaps g where g.lane = m.lane and m.number >= g.first_job and m.number < g.end_job
            limit 1),
           m.run_at, m.confirmed, o.job is not null, o.rows, o.failed, o.expired, o.cancelled, o.duplicate_of, o.name,
           o.group_id, o.lane is not null, w.run_at, w.is_delayed,
           exists (select from weir.failed_rows f where f.job = m.job offset 0),
           -- A duplicate by `unique` has no idempotency key, or holds its own.
           o.duplicate_of is not null and o.key_hash is not null
               and not exists (select from weir.keys k where k.hash = o.key_hash and k.job = o.job offset 0)
    from asked m
    left join lateral (select * from weir.lane_heads h where h.id = m.lane offset 0) h on true
    left join lateral (select * from weir.outcomes o where o.job = m.job offset 0) o on true
    cross join lateral (
        select min(j.queue) as queue, min(j.run_at) as run_at, bool_and(j.delayed and j.run_at > now()) as is_delayed
        from weir.jobs j where j.job = m.job) w
    order by m.n;
end $$;

-- Why rows of each job have failed or are waiting: the first `max_errors` of them.
create function internal.read_job_errors(job_ids uuid[], max_errors bigint)
returns table (index bigint, "row" integer, "column" text, code text, detail text, "constraint" text)
language plpgsql stable as $$
begin
    return query
    select a.n, e.* from unnest(job_ids) with ordinality a (job, n), lateral (
        select f."row", f."column", f.sqlstate, f.detail, f."constraint" from weir.failed_rows f where f.job = a.job
        union all
        select j.first_row, null, j.sqlstate, j.detail, null from weir.jobs j
        where j.job = a.job and j.sqlstate is not null
        order by 1 limit max_errors) e
    order by 1, 2;
end $$;

-- Whether a queue is among those of a token, where * stands for all, and also for no queue.
create function internal.token_has_queue(token_queues text[], queue text) returns boolean language sql immutable as $$
    select '*' = any (token_queues) or queue = any (token_queues)
$$;

-- Of a token's queues, the one that is named or, for null, each that has idempotency keys or outcomes.
create function internal.list_job_queues(queue_name text, token_queues text[] default '{}')
returns table (queue text) language sql stable as $$
    with recursive named (queue) as (
        values ('')
        union all
        select least((select min(k.queue) from weir.keys k where k.queue > n.queue),
                     (select min(o.queue) from weir.outcomes o where o.queue > n.queue))
        from named n where n.queue is not null)
    select queue_name where queue_name is not null and internal.token_has_queue(token_queues, queue_name)
    union all
    select n.queue from named n where queue_name is null and n.queue <> '' and internal.token_has_queue(token_queues, n.queue)
$$;

-- The next jobs before an id that have a record, newest first. Each source is read along an index, and only so far, so
-- the jobs that cannot match come too: they show how far the search has got. A keyed job that simply succeeded has
-- nothing but its key. The caller has chosen the `unread` ones, which are still in their lanes.
create function internal.find_jobs(queue_name text, job_name text, by_key boolean, only_waiting boolean,
                                   only_unwritten boolean, before uuid, max_jobs bigint, hashes uuid[] default '{}',
                                   unread uuid[] default '{}', token_queues text[] default '{}')
returns table (job uuid, may_match boolean) language plpgsql stable set plan_cache_mode = force_custom_plan as $$
declare
    by_time constant boolean := job_name is null and not by_key;
begin
    return query
    select s.job, bool_or(s.may_match) from (
        (select o.job, not only_unwritten or o.failed + o.expired + o.cancelled > 0 or o.duplicate_of is not null
         from weir.outcomes o
         where o.job < before and (queue_name is null or o.queue = queue_name) and (job_name is null or o.name = job_name)
           and (not by_key or o.key_hash = any (hashes)) and (not by_time or not only_waiting or o.lane is not null)
           and internal.token_has_queue(token_queues, o.queue)
         order by o.job desc limit max_jobs)
        union all
        (select distinct j.job, true from weir.jobs j
         where by_time and only_waiting and j.job < before and (queue_name is null or j.queue = queue_name)
           and internal.token_has_queue(token_queues, j.queue) and not internal.is_callback(j.queue)
         order by j.job desc limit max_jobs)
        union all
        select k.job, true from internal.list_job_queues(queue_name, token_queues) q, lateral (
            select k.job from weir.keys k where k.queue = q.queue and k.job < before order by k.job desc limit max_jobs) k
        where by_time and not only_waiting and not only_unwritten
        union all
        select k.job, true from weir.keys k
        where by_key and job_name is null and k.job < before and (k.hash = any (hashes) or k.earlier_of = any (hashes))
        union all
        select unnest(unread), true
    ) s (job, may_match)
    group by s.job order by s.job desc limit max_jobs;
end $$;
