-- Groups of jobs, and the output that their functions print.

create function internal.create_group(token_name text, keep_output boolean, callback_name text, out id uuid)
language sql as $$
    insert into weir.groups (token, keeps_output, callback) values (token_name, keep_output, callback_name) returning id
$$;

-- One row for each id, in order. Until a group is closed, it expects -1 jobs.
create function internal.read_groups(group_ids uuid[])
returns table (is_known boolean, token text, keeps_output boolean, expected_jobs bigint, seen_jobs bigint,
               signalled boolean, has_ended boolean) language plpgsql stable set enable_seqscan = off set jit = off as $$
begin
    return query
    select g.id is not null, g.token, g.keeps_output, coalesce(g.expected_jobs, -1), g.seen_jobs, g.signalled,
           g.ended_at is not null
    from unnest(group_ids) with ordinality a (id, n)
    left join lateral (select * from weir.groups g where g.id = a.id offset 0) g on true
    order by a.n;
end $$;

create function internal.count_group_jobs(wanted uuid, out jobs bigint, out ended_jobs bigint) language sql stable as $$
    select count(*), count(o.ended_at) from weir.outcomes o where o.group_id = wanted
$$;

-- Rows are counted once a batch has met their job. Those that are accepted and in no other count are written.
create function internal.read_group_counts(wanted uuid) returns table (name text, amount bigint) language sql stable as $$
    select c.name, sum(c.amount)::bigint from weir.outcomes o, lateral (
        values ('accepted', o.rows), ('pending', o.rows_in_lane), ('failed', o.failed), ('expired', o.expired),
               ('cancelled', o.cancelled), ('skipped', case when o.duplicate_of is null then 0 else o.rows end)
    ) c (name, amount)
    where o.group_id = wanted group by 1
    union all
    select c.name, sum(c.amount)::bigint from weir.jobs j, internal.waiting_counts(j.delayed, j.rows, 0) c
    where j.group_id = wanted and not internal.is_callback(j.queue) group by 1
$$;

-- Until the group has ended, only what was flushed.
create function internal.read_group_output(wanted uuid) returns table (line text) language sql stable as $$
    select o.line from weir.outputs o
    where o.group_id = wanted and (o.flushed or (select g.ended_at is not null from weir.groups g where g.id = wanted))
    order by o.id
$$;

-- Ends those of the groups that are closed and have nothing left to run, and makes their callbacks.
create function internal.end_groups(group_ids uuid[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    queues text[];
    calls text[];
begin
    -- Of two transactions that each finish a last job, the second to get the lock sees the work of both.
    perform from weir.groups g where g.id = any (group_ids) order by g.id for no key update;
    with ended as (
        update weir.groups g set ended_at = clock_timestamp()
        where g.id = any (group_ids) and g.ended_at is null and g.seen_jobs >= g.expected_jobs
          and not exists (select from weir.jobs j where j.group_id = g.id offset 0)
        returning g.id, g.callback)
    -- For a group's status, every row that was not written counts as failed.
    select array_agg('callback:' || e.callback),
           array_agg(json_build_object('id', gen_random_uuid(), 'group', e.id, 'rows', s.rows, 'failed', s.failed)::text)
    into queues, calls
    from ended e, lateral (
        select coalesce(sum(o.rows), 0) as rows, coalesce(sum(o.failed + o.expired + o.cancelled), 0) as failed
        from weir.outcomes o where o.group_id = e.id) s
    where e.callback is not null;
    if calls is not null then
        perform internal.add_calls(queues, calls, '{}', '{}');
    end if;
end $$;

-- Sets how many jobs to expect, unless the group has ended or already has more.
create function internal.close_group(wanted uuid, jobs bigint) returns void language plpgsql as $$
begin
    update weir.groups g set expected_jobs = jobs where g.id = wanted and g.ended_at is null and g.seen_jobs <= jobs;
    perform internal.end_groups(array[wanted]);
end $$;

-- Keeps lines of output, up to 1 MiB for each group. The first line past that becomes a mark.
create function internal.add_output(group_ids uuid[], job_ids uuid[], row_numbers bigint[], attempts bigint[],
                                    line_numbers bigint[], lines text[], are_flushed boolean[]) returns void
language plpgsql set enable_seqscan = off set jit = off as $$
declare
    max_bytes constant bigint := 1048576;
begin
    perform from weir.groups g where g.id = any (group_ids) order by g.id for no key update;
    with given as (
        select distinct on (l.job, l."row", l.attempt, l.number) l.*, (
            select o.id from weir.outputs o
            where (o.job, o."row", o.attempt, o.number) = (l.job, l."row", l.attempt, l.number)) as kept_id
        from unnest(group_ids, job_ids, row_numbers, attempts, line_numbers, lines, are_flushed) with ordinality
             l (group_id, job, "row", attempt, number, line, flushed, n)
        order by l.job, l."row", l.attempt, l.number, l.flushed desc, l.n
    ), shown as (
        update weir.outputs o set flushed = true
        where o.id = any (array(select kept_id from given where flushed)) and not o.flushed
    ), fresh as (
        select l.*, octet_length(l.line) + 1 as size,
               g.output_bytes + sum(octet_length(l.line) + 1) over (partition by l.group_id order by l.n) as total
        from given l join weir.groups g on g.id = any (group_ids) and g.id = l.group_id
        where l.kept_id is null
    ), added as (
        insert into weir.outputs (group_id, job, "row", attempt, number, line, flushed)
        select f.group_id, f.job, f."row", f.attempt, f.number,
               case when f.total <= max_bytes then f.line else '[output cut: a group keeps 1 MiB]' end, f.flushed
        from fresh f where f.total - f.size <= max_bytes order by f.n
    )
    update weir.groups g set output_bytes = t.total
    from (select f.group_id, max(f.total) as total from fresh f group by 1) t
    where g.id = any (group_ids) and g.id = t.group_id;
end $$;
