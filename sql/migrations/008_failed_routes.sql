-- Failed rows. Work on many of them goes in steps, each a short transaction, from one id to the next.

-- Null unless the text is a date, or a date and a time as in RFC 3339. A "+" in a query string arrives as a space.
create function weir.read_moment(moment text) returns timestamptz language plpgsql stable set timezone = 'UTC' as $$
begin
    if moment !~* '^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+ ]\d\d(:?\d\d)?)?)?$' then
        return null;
    end if;
    return (left(moment, 11) || replace(substr(moment, 12), ' ', '+'))::timestamptz;
exception when data_exception then
    return null;
end $$;

create function weir.failed_refusal(request jsonb) returns json language sql stable as $$
    select coalesce(weir.queue_refusal(request), (
        select weir.refusal(400, format('%s must be a time such as 2026-01-31T08:00:00Z', name))
        from unnest(array['since', 'until']) name
        where request ? name and weir.read_moment(request ->> name) is null
        limit 1))
$$;

-- One step through the rows that the request's filters match and that were there when it began: at most `most` of
-- them, with about `most_bytes` of payload. `state` is for the next step, and null after the last.
create function weir.failed_step(request jsonb, most integer, most_bytes bigint, out ids bigint[], out state jsonb)
language plpgsql stable set plan_cache_mode = force_custom_plan as $$
declare
    wanted_queue text := request ->> 'subject';
    wanted_id bigint := request ->> 'id';
    wanted_job uuid := request ->> 'job';
    wanted_sqlstate text := upper(request ->> 'sqlstate');
    since timestamptz := weir.read_moment(request ->> 'since');
    until timestamptz := weir.read_moment(request ->> 'until');
    after bigint := coalesce(request -> 'state' ->> 'after', request ->> 'cursor', '0');
    last bigint := coalesce((request -> 'state' ->> 'last')::bigint, (select max(id) from weir.failed_rows));
    -- However few rows match, a step looks at no more than this many ids.
    reach bigint := case when wanted_id is not null or wanted_job is not null then last else least(last, 50000 + (
        select f.id from weir.failed_rows f where f.queue = wanted_queue and f.id > after order by f.id limit 1)) end;
    cut boolean;
begin
    select coalesce(array_agg(id order by id) filter (where fits), '{}'), bool_or(not fits) into ids, cut
    from (
        select id, row_number() over earlier <= most and sum(bytes) over earlier - bytes < most_bytes as fits
        from (
            select f.id, octet_length(f.payload) as bytes
            from weir.failed_rows f
            where f.queue = wanted_queue and f.id > after and f.id <= reach
              and (wanted_id is null or f.id = wanted_id) and (wanted_job is null or f.job = wanted_job)
              and (wanted_sqlstate is null or f.sqlstate = wanted_sqlstate)
              and (since is null or f.failed_at >= since) and (until is null or f.failed_at < until)
            order by f.id limit most + 1) matching
        window earlier as (order by id)) sized;
    if cut or reach < last then
        state := jsonb_build_object('after', case when cut then ids[cardinality(ids)] else reach end, 'last', last);
    end if;
end $$;

create function weir.control_failed_list(request jsonb) returns json language plpgsql stable as $$
declare
    page bigint[] := array(select jsonb_array_elements_text(request -> 'state' -> 'page')::bigint);
    most integer := request -> 'limit';
    most_bytes bigint := 8388608 - (select coalesce(sum(octet_length(payload)), 0) from weir.failed_rows
                                    where id = any (page));
    step record;
begin
    if weir.failed_refusal(request) is not null then
        return weir.failed_refusal(request);
    end if;
    step := weir.failed_step(request, most - cardinality(page), most_bytes);
    page := page || step.ids;
    if step.state is not null and cardinality(page) < most and not (request -> 'final')::boolean
       and most_bytes > (select coalesce(sum(octet_length(payload)), 0) from weir.failed_rows
                         where id = any (step.ids)) then
        return weir.call_again(step.state || jsonb_build_object('page', page), true);
    end if;
    return weir.answer(200, json_build_object(
        'items', array(
            select json_build_object(
                'id', f.id, 'job', f.job, 'name', (select o.name from weir.outcomes o where o.job = f.job),
                'row', f."row", 'rows', f.rows, 'payload', f.payload, 'column', f."column", 'sqlstate', f.sqlstate,
                'detail', f.detail, 'attempts', f.attempts, 'failed_at', weir.rfc3339(f.failed_at))
            from weir.failed_rows f where f.id = any (page) order by f.id),
        'next', step.state ->> 'after'));
end $$;

-- A cause is a sqlstate and a column. Details often quote the row, so each cause shows just one of them.
create function weir.control_failed_summary(request jsonb) returns json language plpgsql stable as $$
declare
    step record;
    causes jsonb;
begin
    if weir.failed_refusal(request) is not null then
        return weir.failed_refusal(request);
    end if;
    step := weir.failed_step(request, 20000, 1::bigint << 60);
    select coalesce(jsonb_agg(merged order by merged.rows desc, merged.sqlstate), '[]') into causes
    from (
        select c.sqlstate, c."column", min(c.detail) as detail, sum(c.rows) as rows,
               min(c.first_failed_at) as first_failed_at, max(c.last_failed_at) as last_failed_at
        from (
            select f.sqlstate, f."column", min(f.detail collate "C") collate "default" as detail, sum(f.rows) as rows,
                   weir.rfc3339(min(f.failed_at)) as first_failed_at, weir.rfc3339(max(f.failed_at)) as last_failed_at
            from weir.failed_rows f where f.id = any (step.ids) group by 1, 2
            union all
            select * from jsonb_to_recordset(request -> 'state' -> 'causes') earlier (
                sqlstate text, "column" text, detail text, rows numeric, first_failed_at text, last_failed_at text)
        ) c
        group by 1, 2) merged;
    if jsonb_array_length(causes) > 1000 then
        -- Unknown keys are reported as columns, and there is no end to those.
        select jsonb_agg(merged order by merged.rows desc) into causes from (
            select c.sqlstate, case when c.place <= 500 then c."column" end as "column", min(c.detail) as detail,
                   sum(c.rows) as rows, min(c.first_failed_at) as first_failed_at,
                   max(c.last_failed_at) as last_failed_at
            from rows from (jsonb_to_recordset(causes) as (sqlstate text, "column" text, detail text, rows numeric,
                                                           first_failed_at text, last_failed_at text))
                 with ordinality c (sqlstate, "column", detail, rows, first_failed_at, last_failed_at, place)
            group by 1, 2) merged;
    end if;
    if step.state is null then
        return weir.answer(200, json_build_object(
            'items', causes,
            'rows', (select coalesce(sum((c -> 'rows')::bigint), 0) from jsonb_array_elements(causes) c)));
    elsif (request -> 'final')::boolean then
        return weir.refusal(503, 'weir is stopping');
    end if;
    return weir.call_again(step.state || jsonb_build_object('causes', causes), true);
end $$;

create function weir.is_atomic(options bytea) returns boolean language sql immutable as $$
    select position('\x0a'::bytea || 'atomic=true'::bytea in '\x0a'::bytea || options) > 0
$$;

-- The rows of a gap were never seen, so there is nothing to retry.
create function weir.is_gap(failed weir.failed_rows) returns boolean language sql immutable as $$
    select failed.sqlstate = 'XX001' and failed.payload in ('null', '""') or failed.rows > 1
$$;

-- Makes failed rows wait again, and returns how many. The rows of an atomic job go together.
create function weir.retry_rows(ids bigint[]) returns bigint language plpgsql as $$
declare
    jobs uuid[];
    total bigint;
begin
    ids := ids || array(
        select f.id from weir.failed_rows f
        where f.job = any (array(select distinct a.job from weir.failed_rows a
                                 where a.id = any (ids) and weir.is_atomic(a.options))));
    with taken as (
        delete from weir.failed_rows f where f.id = any (ids) and not weir.is_gap(f) returning f.*
    ), by_job as (
        select job, queue, count(*) as rows from taken group by job, queue
    ), runs as (
        select *, "row" - row_number() over (partition by job, options order by "row") as run from taken
    ), pieces as (
        insert into weir.jobs (job, queue, run_at, delayed, first_row, rows, attempts, accepted_at, options, body,
                               group_id)
        select r.job, r.queue, now(), false, min(r."row"), count(*), 0, min(r.accepted_at), r.options,
               convert_to(string_agg(r.payload, E'\n' order by r."row"), 'UTF8'),
               (select o.group_id from weir.outcomes o where o.job = r.job)
        from runs r group by r.job, r.queue, r.options, r.run order by min(r.id)
    ), noted as (
        -- Where the job's record was pruned, a new one knows only of the rows that had failed.
        insert into weir.outcomes as o (job, queue, rows, failed, in_lane)
        select t.job, t.queue, (select count(*) from weir.failed_rows f where f.job = t.job),
               (select count(*) from weir.failed_rows f where f.job = t.job) - t.rows, false
        from by_job t where not exists (select from weir.outcomes known where known.job = t.job)
    ), uncounted as (
        update weir.outcomes o set failed = greatest(o.failed - t.rows, 0), noted_at = now()
        from by_job t where o.job = t.job
    ), counted as (
        insert into weir.tallies (queue, pending, failed) select queue, count(*), -count(*) from taken group by queue
    )
    select array_agg(distinct job), count(*) into jobs, total from taken;
    perform weir.settle_jobs(coalesce(jobs, '{}'));
    return total;
end $$;

create function weir.forget_rows(ids bigint[]) returns bigint language plpgsql as $$
declare
    total bigint;
begin
    with taken as (
        delete from weir.failed_rows f where f.id = any (ids) returning f.queue, f.rows
    ), counted as (
        insert into weir.tallies (queue, failed, forgotten)
        select queue, -sum(rows), sum(rows) from taken group by queue
    )
    select coalesce(sum(rows), 0) into total from taken;
    return total;
end $$;

create function weir.clear_failed(request jsonb, retry boolean) returns json language plpgsql as $$
declare
    total bigint := coalesce(request -> 'state' ->> 'rows', '0');
    step record;
begin
    if weir.failed_refusal(request) is not null then
        return weir.failed_refusal(request);
    elsif not request ?| array['id', 'job', 'sqlstate', 'since', 'until'] and not (request -> 'all')::boolean then
        return weir.refusal(400, 'say which rows, with id, job, sqlstate, since or until, or send all=true');
    end if;
    step := weir.failed_step(request, 2000, 4194304);
    total := total + case when retry then weir.retry_rows(step.ids) else weir.forget_rows(step.ids) end;
    if step.state is null or (request -> 'final')::boolean then
        return weir.answer(case when retry then 202 else 200 end,
                           json_build_object('rows', total, 'completed', step.state is null));
    end if;
    return weir.call_again(step.state || jsonb_build_object('rows', total), true);
end $$;

create function weir.control_failed_retry(request jsonb) returns json language sql as $$
    select weir.clear_failed(request, true)
$$;

create function weir.control_failed_forget(request jsonb) returns json language sql as $$
    select weir.clear_failed(request, false)
$$;

create function weir.control_failed_mend(request jsonb) returns json language plpgsql as $$
declare
    failed weir.failed_rows;
    mended text := request ->> 'payload';
begin
    if weir.queue_refusal(request) is not null then
        return weir.queue_refusal(request);
    end if;
    begin
        if json_typeof(mended::json) <> 'object' then
            return weir.refusal(422, 'the body must be one JSON object: the row as it should be');
        end if;
    exception when data_exception or statement_too_complex then
        return weir.refusal(400, 'the body is not JSON: send one object, the row as it should be');
    end;
    select * into failed from weir.failed_rows f
    where f.id = (request ->> 'id')::bigint and f.queue = request ->> 'subject' for update;
    if not found then
        return weir.refusal(404, format('queue %s has no failed row %s', request ->> 'subject', request ->> 'id'));
    elsif weir.is_gap(failed) then
        return weir.refusal(409, 'this entry stands for rows that were lost: post them again, and forget it');
    elsif weir.is_atomic(failed.options) then
        -- It shares a piece, and so a format, with the job's other rows.
        mended := translate(mended, E'\r\n', '  ');
    else
        -- It may span lines. The cells of a CSV file or a form keep their format, or those left as they were would
        -- change their meaning.
        failed.options := decode(regexp_replace(encode(failed.options, 'escape'), '^format=ndjson\n', '', 'n'),
                                 'escape');
    end if;
    update weir.failed_rows f set payload = mended, options = failed.options where f.id = failed.id;
    return weir.answer(202, json_build_object('job', failed.job, 'rows', weir.retry_rows(array[failed.id])));
end $$;
