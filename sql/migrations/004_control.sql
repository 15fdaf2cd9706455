-- What each process's control thread tells the database and asks of it. Every function that control calls takes one
-- jsonb request and returns JSON.

-- Lanes that their store has let go of.
create table weir.closed_lanes (
    id bigint primary key,
    closed_at timestamptz not null default now()
);

-- All that stays of a lane after `history`. Without it, an old copy of a data directory would be written again.
create table weir.pruned_lanes (
    id bigint primary key,
    queue text not null,
    store text not null,
    jobs bigint not null,
    rows bigint not null,
    bytes bigint not null
);

-- Orders to cancel that no batch can have missed. An order alone may still lose the race against the write.
create table weir.cancellations (
    lane bigint not null,
    number bigint not null,
    primary key (lane, number)
);

create function weir.rfc3339(moment timestamptz) returns text language sql stable as $$
    select to_char(moment at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')
$$;

create function weir.from_micros(micros jsonb) returns interval language sql immutable as $$
    select make_interval(secs => micros::float8 / 1000000)
$$;

-- A route's function returns one of these three.
create function weir.answer(status integer, reply json) returns json language sql stable as $$
    select json_build_object('status', status, 'reply', reply)
$$;

create function weir.refusal(status integer, detail text) returns json language sql stable as $$
    select json_build_object('status', status, 'detail', detail)
$$;

-- The transaction commits, and the function is called again with `state` in its request: at once if it has made
-- progress. A request with `final` set must be answered.
create function weir.call_again(state jsonb, progressed boolean) returns json language sql stable as $$
    select json_build_object('state', state, 'progressed', progressed)
$$;

-- A process reports every five seconds at least.
create view weir.live_processes as
select * from weir.processes where seen_at > now() - interval '15 seconds';

-- The counts of each lane. Rows that no store can deliver any more are `forgotten`: those in the memory of a process
-- that has gone, and those past the end of a restored journal. If they do turn up, they are pending again.
create view weir.lane_books as
select id, coalesce(l.queue, h.queue) as queue, coalesce(l.store, h.store) as store, h.place, h.owner,
       coalesce(p.seen_at, h.seen_at, l.written_at) as seen_at, coalesce(h.sealed, false) as sealed, h.waiting_since,
       coalesce(l.jobs, 0) as position, coalesce(l.next_row, 0) as next_row,
       greatest(h.jobs, l.jobs + sign(l.next_row)::integer) as jobs, lost.in_memory as lost_in_memory,
       known.accepted, within.reach - known.passed as pending, known.accepted - within.reach as forgotten,
       coalesce(l.delayed, 0) as delayed, coalesce(l.written, 0) as written, coalesce(l.skipped, 0) as skipped,
       coalesce(l.failed, 0) as failed, coalesce(l.expired, 0) as expired, coalesce(l.cancelled, 0) as cancelled
from weir.lanes l
full join weir.lane_heads h using (id)
left join weir.live_processes p on p.name = h.owner
cross join lateral (
    select coalesce(l.rows + l.next_row, 0) as passed, greatest(l.tail_rows, h.rows, l.rows + l.next_row) as accepted
) known
cross join lateral (
    select coalesce(l.store, h.store) = 'memory' and p.name is null
           and (h.owner is not null or l.written_at < now() - interval '15 seconds') as in_memory
) lost
cross join lateral (
    select case when lost.in_memory then known.passed
                when h.sealed and h.store = 'journal' then greatest(h.rows, known.passed)
                else known.accepted end as reach
) within;

-- What workers must learn promptly. Called many times a second.
create function weir.control_look(request jsonb) returns json language plpgsql stable as $$
begin
    return (
        select json_build_object(
            'installation', i.id::text,
            'restarts', i.restarts,
            'paused', (select json_object_agg(p.queue, true) from weir.pauses p),
            'categories', array(select to_json(c) from weir.categories c order by c.name))
        from weir.installation i);
end $$;

-- Who holds the lock that a batch of the queue has waited for, for `patience` or longer.
create function weir.lock_reason(queue text, patience interval) returns text language plpgsql as $$
begin
    return (
        select format('a batch waits for a lock that backend %s holds (%s)', blocker,
                      concat_ws(', ', 'user ' || holder.usename, 'application ' || nullif(holder.application_name, ''),
                                'in a transaction since ' || weir.rfc3339(holder.xact_start)))
        from weir.lock_holders(weir.queue_lock(queue)) batch
        join pg_stat_activity waiter on waiter.pid = batch.pid
        cross join unnest(pg_blocking_pids(waiter.pid)) blocker
        left join pg_stat_activity holder on holder.pid = blocker
        where waiter.wait_event_type = 'Lock' and waiter.query_start <= clock_timestamp() - patience
        order by holder.application_name = 'weir', blocker
        limit 1);
end $$;

-- The transactions that hold an advisory lock.
create function weir.lock_holders(key bigint) returns table (pid integer, transaction text) language sql as $$
    select l.pid, l.virtualtransaction
    from pg_locks l
    where l.locktype = 'advisory' and l.granted and l.objsubid = 1
      and l.database = (select oid from pg_database where datname = current_database())
      and l.classid::bigint = (key >> 32) & 4294967295 and l.objid::bigint = key & 4294967295
$$;

-- Brings back those of the lanes that were pruned. Their rows are in the tallies already.
create function weir.revive_lanes(ids bigint[]) returns void language plpgsql as $$
begin
    if not exists (select from weir.pruned_lanes where id = any (ids)) then
        return;
    end if;
    with revived as (
        delete from weir.pruned_lanes where id = any (ids) returning *
    ), placed as (
        insert into weir.lanes (id, queue, store, jobs, rows, bytes) table revived on conflict do nothing returning *
    )
    insert into weir.tallies (queue, accepted) select queue, -rows from placed;
end $$;

-- The positions of `lanes` (null for one that has none), and the lock that each of the `busy` queues waits for.
-- `standing` are the unfinished Redis lanes of which nobody has had news lately: their servers may have lost them.
create function weir.control_survey(request jsonb) returns json language plpgsql as $$
begin
    perform weir.revive_lanes(array(select jsonb_array_elements_text(request -> 'lanes')::bigint));
    return json_build_object(
        'installation', (select id::text from weir.installation),
        'positions', array(
            select (select json_build_object('jobs', l.jobs, 'rows', l.rows, 'bytes', l.bytes, 'row', l.next_row,
                                             'offset', l.next_offset)
                    from weir.lanes l where l.id = asked.id::bigint)
            from jsonb_array_elements_text(request -> 'lanes') with ordinality asked (id, place)
            order by asked.place),
        'standing', array(
            select json_build_object('id', h.id::text, 'queue', h.queue, 'place', h.place, 'tail_jobs', h.jobs,
                                     'tail_rows', h.rows, 'jobs', l.jobs, 'rows', l.rows, 'bytes', l.bytes)
            from weir.lane_heads h left join weir.lanes l using (id)
            where h.store = 'redis' and h.jobs > coalesce(l.jobs, 0) and h.seen_at < now() - interval '3 seconds'),
        'locks', (select json_object_agg(queue, weir.lock_reason(queue, weir.from_micros(patience)))
                  from jsonb_each(request -> 'busy') busy (queue, patience)));
end $$;

create function weir.control_fingerprints(request jsonb) returns json language plpgsql as $$
begin
    return (select coalesce(json_object_agg(queue, weir.fingerprint(target, is_function)), '{}')
            from jsonb_to_recordset(request -> 'targets') t (queue text, target text, is_function boolean));
end $$;

-- Several processes may see one lane: those that share a Redis server, and those on copies of a data directory.
create function weir.note_heads(process text, heads jsonb) returns void language plpgsql as $$
begin
    insert into weir.lane_heads as h (id, queue, store, place, owner, jobs, rows, sealed, waiting_since)
    select n.id, n.queue, n.store, n.place, process, n.jobs, n.rows, n.sealed,
           weir.to_time(nullif(n.waiting_since, 0))
    from jsonb_to_recordset(heads) n (id bigint, queue text, store text, place text, jobs bigint, rows bigint,
                                      sealed boolean, waiting_since bigint)
    where not exists (
        select from weir.lane_heads same
        where (same.id, same.owner, same.jobs, same.sealed) = (n.id, process, n.jobs, n.sealed)
          and same.waiting_since is not distinct from weir.to_time(nullif(n.waiting_since, 0)))
    order by n.id
    on conflict (id) do update
    set owner = excluded.owner, place = excluded.place, jobs = excluded.jobs, rows = excluded.rows,
        sealed = excluded.sealed, waiting_since = excluded.waiting_since, seen_at = now()
    where excluded.jobs > h.jobs
       or (excluded.jobs = h.jobs or excluded.sealed and excluded.store = 'journal')
          and (h.owner = process or not exists (select from weir.live_processes p where p.name = h.owner));

    delete from weir.closed_lanes c using jsonb_to_recordset(heads) n (id bigint) where c.id = n.id;
end $$;

create function weir.is_served(queue text) returns boolean language sql stable as $$
    select exists (select from weir.live_processes p where p.report -> 'queues' -> queue is not null)
$$;

create function weir.note_queues(queues jsonb, retired jsonb) returns void language plpgsql as $$
begin
    insert into weir.queues as q (name, target, is_function, mode, columns, category)
    select n.*
    from jsonb_to_recordset(queues) n (name text, target text, is_function boolean, mode text, columns text[],
                                       category text)
    where not exists (
        select from weir.queues same
        where same.name = n.name and same.role = current_user and same.seen_at > now() - interval '1 hour'
          and (same.target, same.is_function, same.mode, same.columns, same.category)
              is not distinct from (n.target, n.is_function, n.mode, n.columns, n.category))
    order by n.name
    on conflict (name) do update
    set target = excluded.target, is_function = excluded.is_function, mode = excluded.mode,
        columns = excluded.columns, category = excluded.category, role = excluded.role, seen_at = now();

    delete from weir.queues q where retired ? q.name and not weir.is_served(q.name);
end $$;

-- A process says what it holds and does. Its `predecessor` had the same data directory, and so has stopped.
create function weir.control_heartbeat(request jsonb) returns json language plpgsql as $$
declare
    process text := request ->> 'process';
begin
    delete from weir.processes where name = request ->> 'predecessor';
    insert into weir.processes (name, report) values (process, (request -> 'report')::json)
    on conflict (name) do update set report = excluded.report, seen_at = now();

    perform weir.note_heads(process, request -> 'heads');
    perform weir.note_queues(request -> 'queues', request -> 'retired');
    insert into weir.closed_lanes (id)
    select id::bigint from jsonb_array_elements_text(request -> 'closed') id
    on conflict do nothing;
    insert into weir.tallies (queue, dropped)
    select queue, rows::bigint from jsonb_each_text(request -> 'dropped') d (queue, rows);

    if request ? 'leaving' then
        delete from weir.processes where name = process;
    end if;
    return '{}';
end $$;

-- The counts and lanes of every queue, and what every process is doing, as of one moment.
create function weir.control_books(request jsonb) returns json language plpgsql stable as $$
begin
    return (
        with lanes as materialized (
            select * from weir.lane_books
        ), due as materialized (
            select * from weir.due_work() where not is_call
        ), entries as (
            select queue, true as present, accepted, pending, delayed, written, skipped, failed, expired, cancelled,
                   forgotten, 0 as dropped
            from lanes
            union all
            select queue, false, accepted, pending, delayed, written, skipped, failed, expired, cancelled, forgotten,
                   dropped
            from weir.tallies
            union all
            select name, true, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 from weir.queues
        ), sums as (
            select queue, bool_or(present) as present, sum(accepted) as accepted, sum(pending) as pending,
                   sum(delayed) as delayed, sum(written) as written, sum(skipped) as skipped, sum(failed) as failed,
                   sum(expired) as expired, sum(cancelled) as cancelled, sum(forgotten) as forgotten,
                   sum(dropped) as dropped
            from entries group by queue
        )
        select json_build_object(
            'queues', coalesce(json_object_agg(s.queue, json_build_object(
                'present', s.present or s.pending + s.delayed + s.failed > 0,
                'counts', to_jsonb(s) - 'queue' - 'present',
                'paused', exists (select from weir.pauses p where p.queue = s.queue),
                'waiting_since', weir.to_micros(least(
                    (select min(l.waiting_since) from lanes l where l.queue = s.queue and l.pending > 0),
                    (select weir.to_time(min(d.run_at)) from due d where d.name = s.queue)))::text,
                'lanes', array(
                    select json_build_object('id', l.id::text, 'store', l.store, 'place', l.place, 'owner', l.owner,
                                             'seen_at', weir.rfc3339(l.seen_at), 'sealed', l.sealed,
                                             'accepted', l.accepted, 'pending', l.pending)
                    from lanes l
                    where l.queue = s.queue and not exists (select from weir.closed_lanes c where c.id = l.id)
                    order by l.id)) order by s.queue), '{}'),
            'processes', array(
                select json_build_object('name', p.name, 'seen_at', weir.rfc3339(p.seen_at), 'report', p.report)
                from weir.live_processes p order by p.name))
        from sums s);
end $$;
