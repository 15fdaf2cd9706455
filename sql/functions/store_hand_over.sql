-- Takes the lanes that a stopping process hands over. In a rolling upgrade that process is too old for the schema, so
-- these functions keep the rules of store_append.sql.

-- Begins the copy of a process's own lane, and gives the offset from which the store lacks its jobs. The copy has the
-- lane's id, and so its position and its epoch: whichever of the two is read, each job is written once, and in its turn.
create or replace function weir.store_begin_hand_over(
    installation_id bigint, process_name text, queue_name text, lane_id bigint, store_name text,
    to_jobs bigint, to_rows bigint, to_bytes bigint, out jobs bigint, out rows bigint, out bytes bigint
) language plpgsql as $$
begin
    if installation_id is distinct from (select i.id from weir.installation i) then
        raise exception 'the database was replaced';
    end if;
    lock table weir.store_blocks in access share mode;
    insert into weir.lane_heads as h (id, queue, store, owner, jobs, rows, sealed)
    values (lane_id, queue_name, store_name, process_name, to_jobs, to_rows, true)
    on conflict (id) do update
    set owner = process_name, jobs = to_jobs, rows = to_rows, sealed = true, seen_at = now(), is_given_up = false,
        store = case when to_jobs > h.jobs then store_name else h.store end
    where h.jobs <= to_jobs;
    delete from weir.closed_lanes c where c.id = lane_id;
    insert into weir.store_lanes as s (id, queue, slot, epoch, sealed_jobs, jobs, rows, bytes)
    select lane_id, queue_name, 0,
           coalesce(h.epoch, (select c.epoch from weir.claims c where c.queue = queue_name and c.process = process_name),
                    nextval('weir.epochs')),
           coalesce(l.jobs, 0), coalesce(l.jobs, 0), coalesce(l.rows, 0), coalesce(l.bytes, 0)
    from weir.lane_heads h left join weir.lanes l on l.id = h.id where h.id = lane_id
    on conflict (id) do update set jobs = excluded.jobs, rows = excluded.rows, bytes = excluded.bytes
    where excluded.jobs > s.jobs;
    select t.jobs, t.rows, t.bytes into jobs, rows, bytes from weir.store_tails() t where t.id = lane_id;
end $$;

-- Adds blocks to such a copy. Once it is whole, the lane counts as one of `store_name`.
create or replace function weir.store_hand_over_blocks(
    lane_id bigint, store_name text, start_jobs bigint[], start_rows bigint[], start_bytes bigint[],
    end_jobs bigint[], end_rows bigint[], end_bytes bigint[], accepted_ats timestamptz[], blocks bytea[]
) returns void language plpgsql as $$
declare
    length bigint := end_jobs[cardinality(blocks)];
begin
    update weir.store_lanes s set sealed_jobs = length where s.id = lane_id;
    if not found then
        raise exception 'the jobs that were handed over so far are no longer in the database';
    end if;
    insert into weir.store_blocks
    select lane_id, b.j0, b.r0, b.b0, b.j1, b.r1, b.b1, b.at, h.half, b.records from weir.store_half h,
        unnest(start_jobs, start_rows, start_bytes, end_jobs, end_rows, end_bytes, accepted_ats, blocks)
        b (j0, r0, b0, j1, r1, b1, at, records);
    update weir.lane_heads h set store = store_name where h.id = lane_id and h.jobs <= length;
    perform nextval('weir.store_appends');
end $$;
