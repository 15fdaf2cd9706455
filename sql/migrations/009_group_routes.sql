-- Groups and callbacks. A request has `token` where the caller sees only that token's groups.

-- Rows are counted once their jobs have left their lanes. `written` includes rows that met a conflict.
create function weir.group_report(g weir.groups) returns json language plpgsql stable as $$
begin
    return (
        with ended as (
            select coalesce(sum(o.rows), 0) as accepted, coalesce(sum(o.failed), 0) as failed,
                   coalesce(sum(o.expired), 0) as expired, coalesce(sum(o.cancelled), 0) as cancelled,
                   coalesce(sum(o.rows) filter (where o.duplicate_of is not null), 0) as skipped,
                   coalesce(sum(greatest(0, o.rows - (select l.next_row from weir.lanes l
                                                      where l.id = (weir.job_place(o.job)).lane)))
                            filter (where o.in_lane), 0) as in_lanes,
                   count(*) as jobs, count(o.ended_at) as ended_jobs
            from weir.outcomes o where o.group_id = g.id
        ), waiting as (
            select coalesce(sum(j.rows) filter (where not j.delayed), 0) as pending,
                   coalesce(sum(j.rows) filter (where j.delayed), 0) as delayed
            from weir.jobs j where j.group_id = g.id
        )
        select json_build_object(
            'id', g.id, 'closed', g.expected_jobs is not null, 'at_end', g.ended_at is not null,
            'signalled', g.signalled,
            'jobs', json_build_object('expected', g.expected_jobs, 'seen', e.jobs, 'ended', e.ended_jobs),
            'counts', json_build_object(
                'accepted', e.accepted, 'pending', w.pending + e.in_lanes, 'delayed', w.delayed,
                'written', e.accepted - w.pending - e.in_lanes - w.delayed - e.skipped - e.failed - e.expired
                           - e.cancelled,
                'skipped', e.skipped, 'failed', e.failed, 'expired', e.expired, 'cancelled', e.cancelled),
            'output', array(select o.line from weir.outputs o
                            where o.group_id = g.id and (o.flushed or g.ended_at is not null) order by o.id))
        from ended e, waiting w);
end $$;

-- Why the caller cannot see the group, or null. Any token may use a group that no token made.
create function weir.group_refusal(id uuid, g weir.groups, token text) returns json language sql stable as $$
    select case when g.id is null then weir.refusal(404, format('there is no group %s: POST /v1/groups makes one', id))
                when g.token <> token then weir.refusal(403, 'the group belongs to another token') end
$$;

create function weir.group_answer(id uuid, token text, until text, final boolean) returns json
language plpgsql stable as $$
declare
    g weir.groups;
begin
    select * into g from weir.groups where groups.id = group_answer.id;
    if weir.group_refusal(id, g, token) is not null then
        return weir.group_refusal(id, g, token);
    elsif until = 'post' then
        return case when g.ended_at is null then weir.answer(200, json_build_object('id', id))
                    else weir.refusal(409, format('group %s has ended, and takes no more jobs', id)) end;
    elsif final or g.ended_at is not null or until = 'signal' and g.signalled then
        return weir.answer(200, weir.group_report(g));
    end if;
    return null;
end $$;

-- All the groups that clients wait for. Gives the answers that are ready, each with the places of its waiters.
create function weir.control_groups(request jsonb) returns json language plpgsql stable as $$
begin
    return (
        with answers as materialized (
            select array_agg(w.place) as places, weir.group_answer(w.id, w.token, w.until, w.final) as answer
            from jsonb_to_recordset(request -> 'waits') w (place integer, id uuid, token text, until text,
                                                           final boolean)
            group by w.id, w.token, w.until, w.final
        )
        select coalesce(json_agg(answers), '[]') from answers where answer is not null);
end $$;

create function weir.control_group_create(request jsonb) returns json language plpgsql as $$
declare
    made uuid;
begin
    insert into weir.groups (token, keeps_output, callback)
    values (request ->> 'token', (request -> 'output')::boolean, request ->> 'callback')
    returning id into made;
    return weir.answer(201, json_build_object('id', made));
end $$;

-- Until the group has ended, closing it again corrects the number.
create function weir.control_group_close(request jsonb) returns json language plpgsql as $$
declare
    wanted uuid := request ->> 'subject';
    jobs bigint := request -> 'jobs';
    g weir.groups;
begin
    select * into g from weir.groups where id = wanted for update;
    if weir.group_refusal(wanted, g, request ->> 'token') is not null then
        return weir.group_refusal(wanted, g, request ->> 'token');
    elsif g.ended_at is not null and jobs <> g.expected_jobs then
        return weir.refusal(409, format('the group was closed with %s jobs, and has ended', g.expected_jobs));
    elsif g.ended_at is null and jobs < g.seen_jobs then
        return weir.refusal(409, format('jobs is %s, but the group already has %s', jobs, g.seen_jobs));
    end if;
    update weir.groups set expected_jobs = jobs where id = wanted;
    perform weir.settle_groups(array[wanted]);
    return weir.answer(200, (select weir.group_report(settled) from weir.groups settled where id = wanted));
end $$;

create function weir.control_calls(request jsonb) returns json language plpgsql stable as $$
declare
    most integer := request -> 'limit';
begin
    return (
        with page as (
            select c.*, row_number() over (order by c.id) as place
            from weir.calls c
            where c.id > coalesce(request ->> 'cursor', '00000000-0000-0000-0000-000000000000')::uuid
              and (not request ? 'state_filter' or (c.run_at is null) = (request ->> 'state_filter' = 'failed'))
              and (not request ? 'callback' or c.callback = request ->> 'callback')
            order by c.id limit most + 1
        )
        select weir.answer(200, json_build_object(
            'items', coalesce(json_agg(json_build_object(
                'id', id, 'callback', callback, 'state', case when run_at is null then 'failed' else 'waiting' end,
                'queue', queue, 'job', job, 'group', info -> 'group', 'attempts', attempts, 'detail', detail,
                'run_at', weir.rfc3339(run_at), 'created_at', weir.rfc3339(created_at)) order by id)
                filter (where place <= most), '[]'),
            'next', case when count(*) > most then min(id::text) filter (where place = most) end))
        from page);
end $$;

create function weir.control_calls_retry(request jsonb) returns json language plpgsql as $$
declare
    total bigint := coalesce(request -> 'state' ->> 'calls', '0');
    retried uuid[];
begin
    if not request ?| array['id', 'callback'] and not (request -> 'all')::boolean then
        return weir.refusal(400, 'say which calls, with id or callback, or send all=true');
    end if;
    retried := array(
        select c.id from weir.calls c
        where c.run_at is null
          and c.id > coalesce(request -> 'state' ->> 'after', '00000000-0000-0000-0000-000000000000')::uuid
          and (not request ? 'id' or c.id = (request ->> 'id')::uuid)
          and (not request ? 'callback' or c.callback = request ->> 'callback')
        order by c.id limit 2000 for update skip locked);
    update weir.calls set run_at = now(), attempts = 0 where id = any (retried);
    total := total + cardinality(retried);
    if cardinality(retried) < 2000 or (request -> 'final')::boolean then
        return weir.answer(202, json_build_object('calls', total, 'completed', cardinality(retried) < 2000));
    end if;
    return weir.call_again(jsonb_build_object('after', retried[2000], 'calls', total), true);
end $$;
