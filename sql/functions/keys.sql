-- Idempotency keys and `unique` keys, which a batch claims before it writes. Called from src/db/batch_start.c.

create function internal.assume_new_keys(queue_name text, hashes uuid[], job_ids uuid[], body_hashes bigint[],
                                         times timestamptz[]) returns void language plpgsql as $$
declare
    added bigint;
begin
    insert into weir.keys (hash, queue, job, body_hash, accepted_at)
    select c.hash, queue_name, c.job, c.body_hash, c.at
    from unnest(hashes, job_ids, body_hashes, times) c (hash, job, body_hash, at) order by c.hash
    on conflict do nothing;
    get diagnostics added = row_count;
    if added < cardinality(hashes) then
        raise exception 'the batch has a key that is not new' using errcode = 'WR031';
    end if;
end $$;

-- Gives, for each job in turn, the earlier job that holds its key, if there is one, and whether their bodies agree.
create function internal.claim_keys(
    queue_name text, span interval, hashes uuid[], job_ids uuid[], body_hashes bigint[], times timestamptz[]
) returns table (first_job uuid, same_body boolean) language plpgsql set enable_seqscan = off set jit = off as $$
declare
    claim record;
    holder weir.keys;
begin
    -- Sorted, so that two batches cannot deadlock. The update that never happens locks the keys that are there.
    insert into weir.keys (hash, queue, job, body_hash, accepted_at)
    select distinct on (c.hash) c.hash, queue_name, c.job, c.body_hash, c.at
    from unnest(hashes, job_ids, body_hashes, times) with ordinality c (hash, job, body_hash, at, n)
    order by c.hash, c.n
    on conflict (hash) do update set job = excluded.job where false;

    for claim in select * from unnest(hashes, job_ids, body_hashes, times) c (hash, job, body_hash, at) loop
        select * into holder from weir.keys k where k.hash = claim.hash;
        if claim.at > holder.accepted_at + span then
            insert into weir.keys (hash, queue, job, body_hash, accepted_at, earlier_of)
            values (gen_random_uuid(), queue_name, holder.job, holder.body_hash, holder.accepted_at, claim.hash);
            update weir.keys k set job = claim.job, body_hash = claim.body_hash, accepted_at = claim.at
            where k.hash = claim.hash returning * into holder;
        elsif claim.at < holder.accepted_at - span then
            select * into holder from weir.keys k
            where k.earlier_of = claim.hash and k.accepted_at between claim.at - span and claim.at + span
            order by k.job = claim.job desc limit 1;
            if not found then
                insert into weir.keys (hash, queue, job, body_hash, accepted_at, earlier_of)
                values (gen_random_uuid(), queue_name, claim.job, claim.body_hash, claim.at, claim.hash)
                returning * into holder;
            end if;
        end if;
        first_job := nullif(holder.job, claim.job);
        same_body := holder.body_hash = claim.body_hash;
        return next;
    end loop;
end $$;

-- Gives, for each job in turn, the job that held its `unique` key `age` ago, when this one was accepted. Where there is
-- none, the job takes the key until it ends, or for its `hold_time` from now if that is sooner. A job that was admitted
-- before a failover is no duplicate, and the later of the two keeps the key.
create function internal.claim_unique_keys(hashes uuid[], job_ids uuid[], ages interval[], hold_times interval[],
                                           were_admitted boolean[])
returns table (holder uuid) language plpgsql set enable_seqscan = off set jit = off as $$
declare
    holders uuid[] := array_fill(null::uuid, array[cardinality(hashes)]);
    takers integer[] := '{}'; -- the indexes of the jobs that take their keys
    claim record;
    last_hash uuid;
    held_by uuid;
    free_at timestamptz;
begin
    -- Sorted, so that two batches cannot deadlock. The update that never happens locks the keys that are there.
    insert into weir.unique_keys (hash, job)
    select distinct on (c.hash) c.hash, c.job from unnest(hashes, job_ids) with ordinality c (hash, job, n)
    order by c.hash, c.n
    on conflict (hash) do update set job = excluded.job where false;

    -- A holder without an outcome was claimed by a batch that did not get as far as its rows, and holds nothing.
    for claim in
        select c.*, h.job as stored, h.until from unnest(hashes, job_ids, ages, hold_times, were_admitted)
             with ordinality c (hash, job, age, hold_time, was_admitted, n)
        left join lateral (
            select k.job, least(o.ended_at, k.held_until, 'infinity') as until
            from weir.unique_keys k, lateral (select * from weir.outcomes o where o.job = k.job offset 0) o
            where k.hash = c.hash offset 0) h on true
        order by c.hash, c.n
    loop
        if claim.hash is distinct from last_hash then
            last_hash := claim.hash;
            held_by := claim.stored;
            free_at := claim.until;
        end if;
        if held_by is null or free_at <= statement_timestamp() - claim.age or claim.was_admitted and claim.job > held_by then
            held_by := claim.job;
            free_at := coalesce(statement_timestamp() + claim.hold_time, 'infinity');
            takers := takers || claim.n::integer;
        elsif not claim.was_admitted then
            holders[claim.n] := nullif(held_by, claim.job);
        end if;
    end loop;

    insert into weir.unique_keys as k (hash, job, held_until)
    select distinct on (c.hash) c.hash, c.job, statement_timestamp() + c.hold_time
    from unnest(hashes, job_ids, hold_times) with ordinality c (hash, job, hold_time, n)
    where c.n in (select unnest(takers)) order by c.hash, c.n desc
    on conflict (hash) do update set job = excluded.job, held_until = excluded.held_until
    where (k.job, k.held_until) is distinct from (excluded.job, excluded.held_until);
    return query select unnest(holders);
end $$;
