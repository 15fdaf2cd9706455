-- Lanes, as those see them who are not running a batch: their positions, their totals, and recovery.

-- A process reports every five seconds at least.
create function internal.live_processes() returns setof weir.processes language sql stable as $$
    select * from weir.processes p where p.seen_at > now() - interval '15 seconds'
$$;

-- Joins each lane's position (weir.lanes) with what its process last reported (weir.lane_heads). Rows that no store
-- can deliver any more are `forgotten`: those in the memory of a process that has gone, in a journal that was given
-- up, or past the end of a restored journal.
-- If they do turn up, they are pending again.
create function internal.lane_totals()
returns table (id bigint, queue text, store text, server text, owner text, is_stranded boolean, seen_at timestamptz,
               sealed boolean, waiting_since timestamptz, is_lost boolean, accepted bigint, pending bigint,
               forgotten bigint) language sql stable as $$
    select id, coalesce(l.queue, h.queue), coalesce(h.store, l.store), h.place, h.owner,
           kept.by_owner and p.name is null,
           coalesce(p.seen_at, h.seen_at, l.written_at), coalesce(h.sealed, false), h.waiting_since, lost.entirely,
           known.accepted, within.reach - known.passed, known.accepted - within.reach
    from weir.lanes l
    full join weir.lane_heads h using (id)
    left join internal.live_processes() p on p.name = h.owner
    left join weir.stores s on s.name = coalesce(h.store, l.store)
    cross join lateral (
        select (h.id is not null and s.durable and not s.shared) is true as by_owner, s.durable is false as in_memory
    ) kept
    cross join lateral (
        select coalesce(l.rows + l.next_row, 0) as passed, greatest(l.tail_rows, h.rows, l.rows + l.next_row) as accepted
    ) known
    cross join lateral (
        select p.name is null and (h.is_given_up is true or kept.in_memory
                                   and (h.owner is not null or l.written_at < now() - interval '15 seconds')) as entirely
    ) lost
    cross join lateral (
        select case when lost.entirely then known.passed
                    when h.sealed and kept.by_owner then greatest(h.rows, known.passed)
                    else known.accepted end as reach
    ) within
$$;

-- What each lane adds to its queue's counts.
create function internal.lane_counts() returns table (lane bigint, queue text, name text, amount bigint)
language sql stable as $$
    select t.id, t.queue, c.name, c.amount from internal.lane_totals() t left join weir.lanes l using (id), lateral (
        values ('accepted', t.accepted), ('pending', t.pending), ('forgotten', t.forgotten), ('written', l.written),
               ('skipped', l.skipped), ('failed', l.failed), ('expired', l.expired), ('cancelled', l.cancelled)
    ) c (name, amount)
    where c.amount <> 0
$$;

-- The positions of those lanes that have one, with their indexes from 1. A lane that was pruned gets its position back.
create function internal.read_positions(lane_ids bigint[] default '{}')
returns table (index bigint, jobs bigint, rows bigint, bytes bigint, next_row integer, next_offset integer)
language plpgsql as $$
#variable_conflict use_column
begin
    if exists (select from weir.pruned_lanes p where p.id = any (lane_ids)) then
        with revived as (
            delete from weir.pruned_lanes p where p.id = any (lane_ids) returning p.*
        ), placed as (
            insert into weir.lanes (id, queue, store, jobs, rows, bytes)
            select r.id, r.queue, r.store, r.jobs, r.rows, r.bytes from revived r
            on conflict do nothing returning queue, rows
        ) -- pruning has moved their counts to weir.count_changes
        insert into weir.count_changes (queue, name, amount) select p.queue, 'accepted', -p.rows from placed p;
    end if;
    return query
    select a.n, l.jobs, l.rows, l.bytes, l.next_row, l.next_offset
    from unnest(lane_ids) with ordinality a (id, n), lateral (select * from weir.lanes l where l.id = a.id offset 0) l;
end $$;

-- Unfinished lanes on servers that no process has reported on lately: their servers may have lost them.
create function internal.read_silent_lanes()
returns table (id bigint, queue text, server text, tail_jobs bigint, tail_rows bigint, jobs bigint, rows bigint,
               bytes bigint, next_row integer, next_offset integer) language plpgsql stable as $$
begin
    return query
    select h.id, h.queue, h.place, h.jobs, h.rows, l.jobs, l.rows, l.bytes, l.next_row, l.next_offset
    from weir.lane_heads h left join weir.lanes l on l.id = h.id
    where h.place is not null and h.jobs > coalesce(l.jobs, 0)
      and h.seen_at < now() - interval '3 seconds';
end $$;

-- Gives a position to a lane that was written to another database. The rows before it count as skipped.
create function internal.adopt_lane(lane_id bigint, queue_name text, store_name text, to_jobs bigint, to_rows bigint,
                                    to_bytes bigint, to_row bigint, to_offset bigint) returns void language sql as $$
    insert into weir.lanes (id, queue, store, jobs, rows, bytes, next_row, next_offset, tail_rows, skipped)
    values (lane_id, queue_name, store_name, to_jobs, to_rows, to_bytes, to_row, to_offset, to_rows + to_row,
            to_rows + to_row)
    on conflict do nothing
$$;

-- Moves a lane's position up to its oldest kept job, and records the rows in between as one lost entry of `first_job`.
create function internal.skip_gap(lane_id bigint, queue_name text, store_name text, to_jobs bigint, to_rows bigint,
                                  to_bytes bigint, first_job uuid) returns void language plpgsql as $$
declare
    was weir.lanes;
    missing bigint;
    reason text;
    begun uuid[];
begin
    insert into weir.lanes (id, queue, store) values (lane_id, queue_name, store_name) on conflict do nothing;
    select * into was from weir.lanes l where l.id = lane_id for update;
    if was.jobs >= to_jobs then
        return;
    end if;
    missing := to_rows - was.rows - was.next_row;
    reason := format('%s jobs (%s rows) were no longer kept when PostgreSQL lost them', to_jobs - was.jobs, missing);
    perform internal.add_gaps(queue_name, lane_id, array[was.jobs], array[to_jobs], array[missing], array[reason]);
    insert into weir.failed_rows (queue, job, "row", rows, payload, options, accepted_at, sqlstate, detail, attempts, lost)
    values (queue_name, first_job, was.next_row + 1, missing, 'null', '', now(), 'XX001', reason, 0, true);
    update weir.lanes l
    set jobs = to_jobs, rows = to_rows, bytes = to_bytes, next_row = 0, next_offset = 0, failed = l.failed + missing,
        written_at = now()
    where l.id = lane_id;
    with cut_short as (
        update weir.outcomes o set lane = null, rows_in_lane = 0, failed = o.failed + o.rows_in_lane
        where o.lane = lane_id returning o.job)
    select array_agg(c.job) into begun from cut_short c;
    perform internal.end_jobs(coalesce(begun, '{}'));
end $$;

-- The totals are worked out for all queues at once, so it first looks for a lane of this one whose process has gone.
create function internal.count_stranded_rows(queue_name text, out total bigint) language plpgsql stable as $$
begin
    if exists (select from weir.lane_heads h
               where h.queue = queue_name and not exists (select from internal.live_processes() p where p.name = h.owner)) then
        select sum(t.pending) into total from internal.lane_totals() t where t.queue = queue_name and t.is_stranded;
    end if;
end $$;

create function internal.give_up_stranded_lanes(queue_name text) returns void language sql as $$
    update weir.lane_heads h set is_given_up = true
    where h.id in (select t.id from internal.lane_totals() t where t.queue = queue_name and t.is_stranded and t.pending > 0)
$$;
