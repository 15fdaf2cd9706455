-- Keeps the weir schema small. Each function takes a bounded step, and says whether there is more to do.

create index on weir.groups (coalesce(ended_at, created_at));

create function weir.fold_tallies() returns void language plpgsql as $$
begin
    if (select count(*) - count(distinct queue) from weir.tallies) < 50 then
        return;
    end if;
    with folded as (delete from weir.tallies returning *)
    insert into weir.tallies
    select queue, sum(accepted), sum(pending), sum(delayed), sum(written), sum(skipped), sum(failed), sum(expired),
           sum(cancelled), sum(forgotten), sum(dropped)
    from folded group by queue;
end $$;

-- A lane's counts move to the tallies once no store can have it.
create function weir.prune_lanes(horizon timestamptz) returns void language plpgsql as $$
declare
    finished bigint[] := array(
        select b.id from weir.lane_books b left join weir.closed_lanes c using (id)
        where c.closed_at < horizon and b.pending = 0
           or b.lost_in_memory and b.seen_at < least(horizon, now() - interval '1 day')
        limit 1000);
begin
    if finished = '{}' then
        return;
    end if;
    insert into weir.tallies (queue, accepted, delayed, written, skipped, failed, expired, cancelled, forgotten)
    select queue, sum(accepted), sum(delayed), sum(written), sum(skipped), sum(failed), sum(expired), sum(cancelled),
           sum(forgotten)
    from weir.lane_books where id = any (finished) group by queue;
    insert into weir.pruned_lanes
    select id, queue, store, jobs, rows, bytes from weir.lanes where id = any (finished) and store <> 'memory'
    on conflict do nothing;
    delete from weir.lanes where id = any (finished);
    delete from weir.lane_heads where id = any (finished);
    delete from weir.closed_lanes where id = any (finished);
    delete from weir.orders where lane = any (finished);
    delete from weir.cancellations where lane = any (finished);
end $$;

create function weir.prune_orders() returns void language plpgsql as $$
begin
    delete from weir.cancellations c using weir.lanes l where l.id = c.lane and l.jobs > c.number;
    -- A release learns from its order's absence that it was obeyed, so those that were not stay for a while.
    delete from weir.orders o using weir.lanes l
    where l.id = o.lane and l.jobs > o.number and o.given_at < now() - interval '5 minutes';
end $$;

-- A group goes when it ended before the horizon, or was never closed and has had nothing to do since.
create function weir.prune_groups(horizon timestamptz, most integer) returns boolean language plpgsql as $$
declare
    old uuid[] := array(
        select g.id from weir.groups g
        where coalesce(g.ended_at, g.created_at) < horizon
          and (g.ended_at is not null
               or g.seen_jobs >= coalesce(g.expected_jobs, 0)
                  and not exists (select from weir.outcomes o
                                  where o.group_id = g.id and coalesce(o.ended_at, now()) >= horizon)
                  and not exists (select from weir.lane_books b where b.pending > 0 and b.waiting_since < horizon))
          and not exists (select from weir.jobs j where j.group_id = g.id)
          and not exists (select from weir.calls c where c.group_id = g.id and c.run_at is not null)
        limit most for update skip locked);
    removed bigint;
begin
    delete from weir.outputs where id = any (array(select id from weir.outputs where group_id = any (old) limit most));
    get diagnostics removed = row_count;
    if removed < most then
        delete from weir.groups where id = any (old);
    end if;
    return removed = most or cardinality(old) = most;
end $$;

create function weir.prune_outcomes(horizon timestamptz, most integer) returns boolean language plpgsql as $$
declare
    old uuid[] := array(
        select o.job from weir.outcomes o
        where o.ended_at < horizon and o.noted_at < horizon
          and not exists (select from weir.jobs j where j.job = o.job)
          and not exists (select from weir.groups g where g.id = o.group_id)
        order by o.ended_at limit most for update skip locked);
begin
    delete from weir.outcomes where job = any (old);
    return cardinality(old) = most;
end $$;

-- The window runs between acceptance times, so a key stays while a job that it could match may yet be written: one
-- that is pending, one that a silent process has accepted since it last spoke, and one that a failover would replay.
create function weir.prune_keys(name text, idempotency_window interval, retain interval, most integer) returns boolean
language plpgsql as $$
declare
    horizon timestamptz := least(
        now(),
        (select min(coalesce(b.waiting_since, b.seen_at)) from weir.lane_books b
         where b.queue = prune_keys.name and b.pending > 0),
        (select min(p.seen_at) from weir.processes p where p.report -> 'queues' -> prune_keys.name is not null)
    ) - idempotency_window - retain;
    old uuid[] := array(select k.hash from weir.keys k where k.queue = name and k.accepted_at < horizon
                        limit most for update skip locked);
begin
    delete from weir.keys where hash = any (old);
    return cardinality(old) = most;
end $$;

create function weir.control_prune(request jsonb) returns json language plpgsql as $$
declare
    -- A job's id tells its age only to the second, and must read as gone by the time that its record is.
    horizon timestamptz := now() - weir.from_micros(request -> 'history') - interval '2 seconds';
    most constant integer := 2000;
    more boolean[];
begin
    if not pg_try_advisory_xact_lock(hashtext('weir'), hashtext('prune')) then
        return '{"more": false}';
    end if;
    perform weir.fold_tallies();
    perform weir.prune_lanes(horizon);
    perform weir.prune_orders();
    delete from weir.gaps where found_at < horizon;
    delete from weir.processes where seen_at < least(horizon, now() - interval '1 minute');
    delete from weir.queues q
    where q.seen_at < least(horizon, now() - interval '1 day') and not weir.is_served(q.name);
    more := array[weir.prune_groups(horizon, most), weir.prune_outcomes(horizon, most)] || array(
        select weir.prune_keys(queue, weir.from_micros(micros), weir.from_micros(request -> 'retain'), most)
        from jsonb_each(request -> 'windows') w (queue, micros));
    return json_build_object('more', true = any (more));
end $$;
