-- Following, cancelling and releasing a job. Requests carry `history`, and `queues` where the caller sees only those.

-- The parts of a job's id; src/job/job.c draws them.
create function weir.job_place(job uuid, out lane bigint, out number bigint, out accepted_at timestamptz)
language sql immutable as $$
    select (('x' || substr(hex, 9, 4) || substr(hex, 14, 3))::bit(28)::bigint << 30)
               | (('x' || substr(hex, 17, 8))::bit(32)::bigint & 1073741823),
           ('x' || substr(hex, 25, 8))::bit(32)::bigint,
           to_timestamp(('x' || substr(hex, 1, 8))::bit(32)::bigint)
    from replace(job::text, '-', '') hex
$$;

create type weir.job_facts as (
    queue text,
    state text, -- null for a job that is not known, 'gone' for one past `history`
    in_lane boolean,
    begun boolean,
    run_at timestamptz,
    loss text -- why the whole job is lost
);

-- `held_by` is the queue whose lane holds the job, where the process that asks knows it.
create function weir.job_facts(job uuid, held_by text, history interval) returns weir.job_facts
language plpgsql stable as $$
declare
    place record := weir.job_place(job);
    lane record;
    facts weir.job_facts;
begin
    select l.queue, l.jobs, l.next_row, l.store into lane from weir.lanes l where l.id = place.lane;
    facts.queue := coalesce(lane.queue, held_by, (select h.queue from weir.lane_heads h where h.id = place.lane));
    facts.in_lane := facts.queue is not null and coalesce(lane.jobs, 0) <= place.number;
    facts.begun := coalesce(lane.jobs = place.number and lane.next_row > 0, false);
    facts.state := weir.job_state(job);

    if facts.state is not null then
        select min(j.run_at), coalesce(min(j.queue), facts.queue) into facts.run_at, facts.queue
        from weir.jobs j where j.job = job_facts.job;
        facts.queue := coalesce(facts.queue, (select o.queue from weir.outcomes o where o.job = job_facts.job));
    elsif not facts.in_lane then
        select g.detail into facts.loss from weir.gaps g
        where g.lane = place.lane and place.number >= g.first_job and place.number < g.end_job;
        facts.state := case when facts.loss is not null then 'failed'
                            when place.accepted_at < now() - history - interval '1 second' then 'gone'
                            when facts.queue is not null then 'done' end;
    elsif held_by is not null or facts.begun
          or exists (select from weir.lane_heads h where h.id = place.lane and h.jobs > place.number) then
        select o.run_at into facts.run_at from weir.orders o where (o.lane, o.number) = (place.lane, place.number);
        if held_by is null and exists (select from weir.lane_books b where b.id = place.lane and b.lost_in_memory) then
            facts.loss := 'the job was in the memory of a process that has gone';
        end if;
        facts.state := case
            when exists (select from weir.cancellations c where (c.lane, c.number) = (place.lane, place.number))
                then 'cancelled'
            when facts.loss is not null then 'failed'
            when facts.run_at > now() then 'delayed'
            else 'queued' end;
    end if;
    return facts;
end $$;

-- Why the caller cannot see the job, or null.
create function weir.job_refusal(job uuid, facts weir.job_facts, queues jsonb) returns json language sql stable as $$
    select case
        when facts.state is null then weir.refusal(404, format('there is no job %s', job))
        when facts.state = 'gone' then
            weir.refusal(410, format('job %s has ended, and is older than the history setting keeps', job))
        when not queues ? facts.queue then weir.refusal(403, 'the job is in a queue that this token may not use')
    end
$$;

-- Another process may have accepted the job a moment ago, and have yet to report its lane.
create function weir.job_may_appear(job uuid, facts weir.job_facts) returns boolean language sql stable as $$
    select facts.state is null and (weir.job_place(job)).accepted_at
                                   between now() - interval '1 minute' and now() + interval '1 minute'
$$;

create function weir.job_report(job uuid, facts weir.job_facts) returns json language plpgsql stable as $$
declare
    outcome weir.outcomes;
    errors json;
begin
    select * into outcome from weir.outcomes o where o.job = job_report.job;
    if facts.loss is not null then
        errors := json_build_array(
            json_build_object('row', 1, 'column', null, 'sqlstate', 'XX001', 'detail', facts.loss));
    elsif outcome.job is not null or facts.run_at is not null then
        select json_agg(e) into errors from (
            select f."row", f."column", f.sqlstate, f.detail from weir.failed_rows f where f.job = job_report.job
            union all
            select j.first_row, null, j.sqlstate, j.detail from weir.jobs j
            where j.job = job_report.job and j.sqlstate is not null
            order by 1 limit 100) e;
    end if;
    return (
        select json_object_agg(key, value)
        from json_each(json_build_object(
            'id', job, 'queue', facts.queue, 'state', facts.state, 'rows', outcome.rows, 'name', outcome.name,
            'failed', nullif(outcome.failed, 0), 'group', outcome.group_id, 'run_at', weir.rfc3339(facts.run_at),
            'errors', errors, 'duplicate_of', outcome.duplicate_of))
        where json_typeof(value) <> 'null');
end $$;

-- The answer for one who waits, or null while there is reason to go on. A post follows a repeat to the first job.
create function weir.job_answer(job uuid, held_by text, history interval, queues jsonb, is_post boolean,
                                final boolean, hopeful boolean) returns json language plpgsql stable as $$
declare
    facts weir.job_facts := weir.job_facts(job, held_by, history);
    first_job uuid;
begin
    if is_post and facts.state = 'duplicate' then
        select o.duplicate_of into first_job from weir.outcomes o where o.job = job_answer.job;
        if (weir.job_facts(first_job, null, history)).state <> 'gone' then
            job := first_job;
            facts := weir.job_facts(job, null, history);
        end if;
    end if;
    if facts.state in ('queued', 'delayed') and not final and (queues is null or queues ? facts.queue)
       or hopeful and weir.job_may_appear(job, facts) then
        return null;
    end if;
    return coalesce(weir.job_refusal(job, facts, queues), weir.answer(200, weir.job_report(job, facts)));
end $$;

-- All the jobs that clients wait for. Gives the answers that are ready, each with the places of its waiters.
-- Nearly all are posts that are still in their lanes or have simply succeeded, and those are told apart cheaply.
-- OFFSET 0 keeps each test an index lookup: a plan that was made for a small table would hash all of it.
create function weir.control_jobs(request jsonb) returns json language plpgsql stable as $$
begin
    return (
        with answers as materialized (
            select w.place, case
                when w.is_post and w.number < lane.jobs
                     and not exists (select from weir.outcomes o where o.job = w.id offset 0)
                     and not exists (select from weir.failed_rows f where f.job = w.id offset 0)
                     and not exists (select from weir.gaps g where g.lane = w.lane and g.end_job > w.number offset 0)
                    then weir.answer(200, json_build_object('id', w.id, 'queue', w.held_by, 'state', 'done'))
                when w.final or w.held_by is null or w.queues is not null or w.number < lane.jobs
                     or exists (select from weir.cancellations c where (c.lane, c.number) = (w.lane, w.number))
                    then weir.job_answer(w.id, w.held_by, weir.from_micros(request -> 'history'), w.queues,
                                         w.is_post, w.final, w.hopeful)
                end as answer
            from jsonb_to_recordset(request -> 'waits') w (place integer, id uuid, lane bigint, number bigint,
                held_by text, queues jsonb, is_post boolean, final boolean, hopeful boolean)
            left join lateral (select l.jobs from weir.lanes l where l.id = w.lane offset 0) lane on true
        )
        select coalesce(json_agg(json_build_object('places', array[place], 'answer', answer)), '[]')
        from answers where answer is not null);
end $$;

-- A batch takes its advisory locks before it reads pauses and orders. So once those that hold a lock after such a
-- row is committed have ended, no batch can miss the row. `holders` is null at first; an empty result means passed.
create function weir.barrier(key bigint, holders jsonb) returns jsonb language sql as $$
    select coalesce(jsonb_agg(h.transaction), '[]')
    from weir.lock_holders(key) h where holders is null or holders ? h.transaction
$$;

-- Locks a job's waiting pieces; false while a batch has any of them.
create function weir.lock_pieces(job uuid) returns boolean language sql as $$
    select (select count(*) from (select from weir.jobs j where j.job = lock_pieces.job for update skip locked) locked)
           = (select count(*) from weir.jobs j where j.job = lock_pieces.job)
$$;

-- What cancelling and releasing share: the job must be visible, and an order that was given must pass the barrier.
-- Returns what to answer for now, or null to go on.
create function weir.await_order(request jsonb, facts weir.job_facts) returns json language plpgsql as $$
declare
    job uuid := request ->> 'subject';
    state jsonb := request -> 'state';
    holders jsonb;
begin
    if weir.job_may_appear(job, facts) and weir.from_micros(request -> 'elapsed') < interval '1.5 seconds'
       and not (request -> 'final')::boolean then
        return weir.call_again(state, false);
    elsif weir.job_refusal(job, facts, request -> 'queues') is not null then
        return weir.job_refusal(job, facts, request -> 'queues');
    elsif state ? 'ordered' and (state -> 'holders') is distinct from '[]' then
        holders := weir.barrier((weir.job_place(job)).lane, state -> 'holders');
        if (request -> 'final')::boolean then
            return weir.refusal(503, 'a batch that may have the job is still running, so it is not known yet whether '
                                     'the request came in time: ask again');
        end if;
        return weir.call_again(state || jsonb_build_object('holders', holders), holders = '[]');
    end if;
    return null;
end $$;

create function weir.await_pieces(request jsonb) returns json language sql as $$
    select case when (request -> 'final')::boolean
                then weir.refusal(409, 'too late: a batch is writing the job at this moment')
                else weir.call_again(request -> 'state', false) end
$$;

create function weir.request_facts(request jsonb) returns weir.job_facts language sql stable as $$
    select weir.job_facts((request ->> 'subject')::uuid, request ->> 'held_by', weir.from_micros(request -> 'history'))
$$;

-- Cancels a job that waits in weir.jobs, unless some of its rows are elsewhere. The pieces are locked.
create function weir.cancel_pieces(id uuid) returns boolean language plpgsql as $$
begin
    perform from weir.outcomes o
    where o.job = cancel_pieces.id and not o.in_lane
      and o.rows = o.cancelled + o.expired + (select sum(j.rows) from weir.jobs j where j.job = o.job)
    for update;
    if not found then
        return false;
    end if;
    with removed as (
        delete from weir.jobs j where j.job = cancel_pieces.id returning j.queue, j.rows, j.delayed
    ), counted as (
        insert into weir.tallies (queue, pending, delayed, cancelled)
        select queue, -sum(rows * (not delayed)::integer), -sum(rows * delayed::integer), sum(rows)
        from removed group by queue
    )
    update weir.outcomes o set cancelled = o.cancelled + (select sum(rows) from removed)
    where o.job = cancel_pieces.id;
    perform weir.settle_jobs(array[id]);
    return true;
end $$;

create function weir.control_cancel(request jsonb) returns json language plpgsql as $$
declare
    id uuid := request ->> 'subject';
    place record := weir.job_place(id);
    facts weir.job_facts := weir.request_facts(request);
    for_now json := weir.await_order(request, facts);
begin
    if for_now is not null then
        return for_now;
    elsif facts.in_lane and not facts.begun and facts.state in ('queued', 'delayed') then
        if not request -> 'state' ? 'ordered' then
            insert into weir.orders (lane, number) values (place.lane, place.number)
            on conflict (lane, number) do update set run_at = null, given_at = now();
            return weir.call_again('{"ordered": true}', true);
        end if;
        insert into weir.cancellations values (place.lane, place.number) on conflict do nothing;
    elsif facts.state <> 'cancelled' then
        delete from weir.orders o where (o.lane, o.number) = (place.lane, place.number);
        if not weir.lock_pieces(id) then
            return weir.await_pieces(request);
        elsif not weir.cancel_pieces(id) then
            facts := weir.request_facts(request);
            if facts.state in ('queued', 'delayed') then
                return weir.refusal(409, 'too late: some of the job''s rows are written or have failed');
            elsif facts.state <> 'cancelled' then
                return weir.refusal(409, format('too late: the job has ended, and its state is %s', facts.state));
            end if;
        end if;
    end if;
    return weir.answer(200, weir.job_report(id, weir.request_facts(request)));
end $$;

-- When a job expires, by its stored options; null without a ttl.
create function weir.job_expiry(accepted_at timestamptz, options bytea) returns timestamptz language sql stable as $$
    select accepted_at + make_interval(secs => ttl[1]::float8 * case ttl[2]
        when 'd' then 86400 when 'h' then 3600 when 'm' then 60 when 's' then 1 when 'ms' then 1e-3 else 1e-6 end)
    from regexp_match(encode(options, 'escape'), '^ttl=(\d+)(\w+)$', 'n') ttl
$$;

-- Moves a job's waiting pieces, which are locked, to another time. False if there are none.
create function weir.release_pieces(id uuid, moment timestamptz) returns boolean language plpgsql as $$
declare
    later boolean := moment > now();
begin
    insert into weir.tallies (queue, pending, delayed)
    select j.queue, sum(case when later then -j.rows else j.rows end), sum(case when later then j.rows else -j.rows end)
    from weir.jobs j where j.job = release_pieces.id and j.delayed <> later group by j.queue;
    update weir.jobs j set run_at = least(moment, weir.job_expiry(j.accepted_at, j.options)), delayed = later
    where j.job = release_pieces.id;
    return found;
end $$;

create function weir.control_release(request jsonb) returns json language plpgsql as $$
declare
    id uuid := request ->> 'subject';
    place record := weir.job_place(id);
    facts weir.job_facts := weir.request_facts(request);
    for_now json := weir.await_order(request, facts);
    ordered boolean := request -> 'state' ? 'ordered';
    moment timestamptz := coalesce((request -> 'state' ->> 'ordered')::timestamptz,
                                   now() + weir.from_micros(request -> 'delay'));
    ignored boolean;
begin
    if for_now is not null then
        return for_now;
    elsif facts.in_lane and not facts.begun and facts.state in ('queued', 'delayed') then
        if not ordered then
            insert into weir.orders as o (lane, number, run_at) values (place.lane, place.number, moment)
            on conflict (lane, number) do update set run_at = moment, given_at = now() where o.run_at is not null;
            return case when found then weir.call_again(jsonb_build_object('ordered', moment), true)
                        else weir.refusal(409, 'the job is being cancelled') end;
        end if;
    else
        delete from weir.orders o where (o.lane, o.number) = (place.lane, place.number) and o.run_at is not null;
        ignored := found or not ordered;
        if facts.begun or not weir.lock_pieces(id) then
            return weir.await_pieces(case when ignored then request || '{"state": {}}' else request end);
        elsif not weir.release_pieces(id, moment) and (ignored or facts.state = 'cancelled') then
            return weir.refusal(409, format('too late: the job has ended, and its state is %s',
                                            (weir.request_facts(request)).state));
        end if;
    end if;
    return weir.answer(200, weir.job_report(id, weir.request_facts(request)));
end $$;
