-- What the waiting rows of an ordered queue hold back. src/worker/batch/order.h has the rule.
--
-- A row of weir.jobs that keeps its place in the order has a hold for each of its keys. Holds are ordered by `place`
-- and `first_row`, which the parts of a row inherit when it is split. The nil key stands for every key. A row that is
-- `held` waits for nothing but earlier holds, and is made due once none of them is left.
--
-- Whoever ends a hold has the queue's turn alone. Two that did so side by side would each see the other's hold still in
-- the way, and neither would wake the row behind both.

-- For an operator who is about to end or move these rows of one queue, and has locked them. False if a batch has the turn.
create function internal.may_drop_holds(row_ids bigint[]) returns boolean
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    queue_name constant text := (select h.queue from weir.holds h where h.row_id = any (row_ids) limit 1);
begin
    return queue_name is null or internal.take_turn(queue_name, true, '250ms');
end $$;

create function internal.has_ordered_jobs(queue_name text) returns boolean
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
    return exists (select from weir.jobs j
                   where j.queue = queue_name and j.category = '(ordered)' and j.run_at <= statement_timestamp());
end $$;

create function internal.has_holds(queue_name text) returns boolean
language plpgsql set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
begin
    return exists (select from weir.holds h where h.queue = queue_name);
end $$;

-- The holds of one key, in order, for callers that turn sorting off. With `=`, a plan from when the table was empty could
-- walk through all the queue's holds instead.
create function internal.holds_of(queue_name text, wanted uuid) returns setof weir.holds language sql stable as $$
    select * from weir.holds h where h.queue = queue_name and h.key between wanted and wanted
    order by h.key, h.place, h.first_row
$$;

-- For each key, the first hold that stands in its way, but for those of the rows `taken`.
create function internal.read_holds(queue_name text, keys uuid[], taken bigint[] default '{}')
returns table (key uuid, place bigint, first_row integer)
language plpgsql set enable_seqscan = off set enable_sort = off set jit = off as $$
declare
    every constant uuid := '00000000-0000-0000-0000-000000000000';
    of_every weir.holds;
begin
    select * into of_every from internal.holds_of(queue_name, every) h
    where h.row_id not in (select unnest(taken)) limit 1;
    return query
    select k.key, f.place, f.first_row from (select distinct unnest(keys)) k (key), lateral (
        select * from (
            select h.place, h.first_row from internal.holds_of(queue_name, k.key) h
            where k.key <> every and h.row_id not in (select unnest(taken)) limit 1) same
        union all
        select * from (
            select h.place, h.first_row from weir.holds h
            where k.key = every and h.queue = queue_name and h.row_id not in (select unnest(taken))
            order by h.place, h.first_row limit 1) earliest
        union all
        select of_every.place, of_every.first_row where of_every.place is not null) f;
end $$;

-- Whether the row is `held`, and no earlier hold stands in the way of its keys any more.
create function internal.may_be_woken(queue_name text, entry_id bigint) returns boolean
language plpgsql set enable_seqscan = off set enable_sort = off set jit = off as $$
declare
    own weir.holds;
begin
    if not (select j.held from weir.jobs j where j.id = entry_id) then
        return false;
    end if;
    select * into own from weir.holds h where h.row_id = entry_id limit 1;
    return not exists (
        select from internal.read_holds(queue_name, array(select h.key from weir.holds h where h.row_id = entry_id)) f
        where (f.place, f.first_row) < (own.place, own.first_row));
end $$;

-- After the holds of these keys have changed: where the first row of a key is held by nothing any more, it is made due
-- with some behind it. Those must all be put back if it has to wait, so their number grows with the rows that have just
-- gone: a key is listed once for each.
create function internal.wake_held_rows(queue_name text, keys uuid[]) returns void
language plpgsql set enable_seqscan = off set enable_sort = off set jit = off as $$
declare
    every constant uuid := '00000000-0000-0000-0000-000000000000';
    woken bigint[];
begin
    if every = any (keys) then
        keys := keys || array(select distinct h.key from weir.holds h where h.queue = queue_name and h.key > every);
    else
        keys := keys || every;
    end if;
    with firsts as materialized ( -- one row may be the first of thousands of keys
        select first.row_id, array_agg(k.key) as keys, max(k.gone) as gone
        from (select u.key, count(*) as gone from unnest(keys) u (key) group by 1) k,
             lateral (select h.row_id from internal.holds_of(queue_name, k.key) h limit 1) first
        group by 1
    ), free as materialized (
        select * from firsts f where internal.may_be_woken(queue_name, f.row_id))
    select array_agg(behind.row_id) into woken from free f, unnest(f.keys) k (key),
         lateral (select h.row_id from internal.holds_of(queue_name, k.key) h limit least(4 * f.gone, 10000)) behind;
    update weir.jobs j set run_at = least(j.run_at, statement_timestamp()), held = false
    where j.held and j.id = any (woken);
end $$;

-- Each hold is for the newest row of weir.jobs that has that job and first row, and those that the row had before go.
-- A row without a place comes last.
create function internal.add_holds(queue_name text, job_ids uuid[], first_rows bigint[], places bigint[], keys uuid[])
returns void language plpgsql set enable_seqscan = off set jit = off as $$
declare
    freed uuid[];
begin
    with entries as materialized (
        select e.first_row, e.keys, coalesce(e.place, nextval('weir.hold_places')) as place,
               (select max(j.id + 0) from weir.jobs j where j.job = e.job and j.first_row = e.first_row) as id
        from (select n.job, n.first_row::integer, min(n.place) as place, array_agg(n.key) as keys
              from unnest(job_ids, first_rows, places, keys) with ordinality n (job, first_row, place, key, number)
              group by 1, 2 order by min(n.number) offset 0) e
    ), added as (
        insert into weir.holds (queue, key, place, first_row, row_id)
        select queue_name, unnest(e.keys), e.place, e.first_row, e.id from entries e on conflict do nothing
    ), dropped as (
        delete from weir.holds where ctid = any (array(
            select h.ctid from entries e, lateral (
                select h.ctid from weir.holds h where h.row_id = e.id and h.key not in (select unnest(e.keys)) offset 0) h))
        returning key)
    select array_agg(d.key) into freed from dropped d;
    perform internal.wake_held_rows(queue_name, array(select distinct unnest(keys || freed)));
end $$;

create function internal.drop_holds(row_ids bigint[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    freed record;
begin
    for freed in
        with dropped as (delete from weir.holds h where h.row_id = any (row_ids) returning h.queue, h.key)
        select d.queue, array_agg(d.key) as keys from dropped d group by 1
    loop
        perform internal.wake_held_rows(freed.queue, freed.keys);
    end loop;
end $$;
