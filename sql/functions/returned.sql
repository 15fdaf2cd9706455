-- The values of `returning`. They commit with their rows, so any process can tell them, also after a crash.
-- include/db/returned.h says what a chunk is.

create function internal.add_returned_chunks(queue_name text, first_jobs uuid[], last_jobs uuid[], keep_fors interval[],
                                             entry_lists bytea[], sent_lists bytea[]) returns void
language plpgsql as $$
begin
    insert into weir.returned_chunks (first_job, last_job, kept_until, queue, entries, sent)
    select c.first_job, c.last_job, statement_timestamp() + c.keep_for, queue_name, c.entries, c.sent
    from unnest(first_jobs, last_jobs, keep_fors, entry_lists, sent_lists) c (first_job, last_job, keep_for, entries, sent);
end $$;

-- The chunks that may have entries for the jobs, each once. No chunk of a job begins before its `min_first_jobs`.
-- Those that are due for pruning are left out, so that a job never shows its first rows without the later ones.
create function internal.read_returned_chunks(job_ids uuid[], min_first_jobs uuid[])
returns table (first_job uuid, entries bytea) language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return query
    select distinct on (c.id) c.first_job, c.entries
    from unnest(job_ids, min_first_jobs) a (job, min_first_job),
        lateral (select c.id, c.first_job, c.entries, c.kept_until from weir.returned_chunks c
                 where c.first_job between a.min_first_job and a.job and c.last_job >= a.job offset 0) c
    where c.kept_until >= internal.horizon('0');
end $$;

-- For each job in turn, the size of those chunks.
create function internal.measure_returned_chunks(job_ids uuid[], min_first_jobs uuid[])
returns table (bytes bigint) language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return query
    select (select sum(octet_length(c.entries)) from weir.returned_chunks c
            where c.first_job between a.min_first_job and a.job and c.last_job >= a.job)
    from unnest(job_ids, min_first_jobs) with ordinality a (job, min_first_job, n) order by a.n;
end $$;

-- A step as those of prune.sql.
create function internal.prune_returned(max_rows bigint, out more boolean)
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    max_chunks constant bigint := max_rows / 10; -- a full chunk has about thirty TOAST rows
    old bigint[] := array(select c.id from weir.returned_chunks c where c.kept_until < internal.horizon('0')
                          order by c.kept_until limit max_chunks);
begin
    more := false;
    if old <> '{}' and internal.lock_prune_step('returned') then
        delete from weir.returned_chunks c where c.id = any (array(
            select e.id from weir.returned_chunks e where e.id = any (old) for update skip locked));
        more := cardinality(old) = max_chunks;
    end if;
end $$;

-- These two are for a purge, as those of purge.sql.
create function internal.scan_returned_chunks(queue_name text, after bigint, max_entries bigint, max_bytes bigint)
returns table (id bigint, entries bytea, body bytea) language sql stable as $$
    select n.id, case when n.is_wanted then n.entries end, case when n.is_wanted then n.sent end
    from (select c.*, c.queue = queue_name as is_wanted,
                 sum(octet_length(c.sent)) filter (where c.queue = queue_name)
                     over (order by c.id rows between unbounded preceding and 1 preceding) as bytes_before
          from weir.returned_chunks c where c.id > after order by c.id limit max_entries) n
    where coalesce(n.bytes_before, 0) < max_bytes order by n.id
$$;

create function internal.erase_returned_rows(ids bigint[], old_sizes bigint[], erased_counts bigint[],
                                             entry_lists bytea[], sent_lists bytea[],
                                             out total bigint, out is_stale boolean)
language sql as $$
    with changed as (
        update weir.returned_chunks c set entries = e.entries, sent = e.sent
        from unnest(ids, old_sizes, erased_counts, entry_lists, sent_lists) e (id, old_size, erased, entries, sent)
        where c.id = e.id and octet_length(c.sent) = e.old_size returning e.erased)
    select coalesce(sum(erased), 0)::bigint, count(*) < cardinality(ids) from changed
$$;
