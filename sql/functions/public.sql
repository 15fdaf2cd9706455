-- The functions that users call. They keep their names, and are replaced in place, so that users' grants and views
-- survive. Those that run with the caller's rights call no internal function, whose grants would not.
--
-- A job's context is the setting weir.job: its id, attempt, group and category, joined by commas.

create or replace function weir.require_job(caller text) returns void language plpgsql as $$
begin
    if coalesce(split_part(current_setting('weir.job', true), ',', 1), '') = '' then
        raise exception 'weir.%() works only inside the function of a queue', caller
            using errcode = 'object_not_in_prerequisite_state';
    end if;
end $$;

create or replace function weir.attempt() returns integer language plpgsql as $$
begin
    perform weir.require_job('attempt');
    return split_part(current_setting('weir.job'), ',', 2);
end $$;

-- These three raise, which undoes the row's work; the worker knows their codes.
create or replace function weir.release(delay interval default '0') returns void language plpgsql as $$
begin
    perform weir.require_job('release');
    raise exception 'released by its function' using errcode = 'WR010',
        hint = least(greatest(extract(epoch from delay), 0), 3e9)::numeric(20, 6) * 1000000;
end $$;

create or replace function weir.fail(reason text default null) returns void language plpgsql as $$
begin
    perform weir.require_job('fail');
    raise exception '%', coalesce(reason, 'failed by its function') using errcode = 'WR011';
end $$;

create or replace function weir.discard() returns void language plpgsql as $$
begin
    perform weir.require_job('discard');
    raise exception 'discarded by its function' using errcode = 'WR012';
end $$;

-- Notices reach the worker at once, while rows written here would wait for the commit.
create or replace function weir.flush() returns void language plpgsql as $$
begin
    perform weir.require_job('flush');
    raise notice 'flush' using errcode = 'WR021';
end $$;

-- weir.enqueue runs with its caller's rights, and inserts into the view weir.inbox. The trigger `identify`, also with
-- those rights, fills in `caller`. So the trigger `receive`, which has the schema owner's, knows who asks, even from
-- inside another SECURITY DEFINER function.
create or replace function weir.enqueue(queue text, rows jsonb, delay interval default '0') returns uuid
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
    id uuid;
begin
    insert into weir.inbox (queue, rows, delay) values (enqueue.queue, enqueue.rows, enqueue.delay) returning job into id;
    return id;
end $$;

-- A column default would not do: whoever may read the view can put one of their own over it, with another default.
create or replace function weir.identify() returns trigger language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
    new.caller := current_user;
    return new;
end $$;

create or replace function weir.receive() returns trigger language plpgsql security definer
set search_path = pg_catalog, pg_temp as $$
declare
    q weir.queues;
    missing text;
    accepted timestamptz := clock_timestamp();
    waits boolean := new.delay > interval '0';
    total integer := case jsonb_typeof(new.rows) when 'array' then jsonb_array_length(new.rows) else 1 end;
    body bytea;
    context text[];
    parent_group uuid;
begin
    select * into q from weir.queues where name = new.queue;
    if not found then
        raise exception 'there is no queue "%"', new.queue using errcode = 'undefined_object',
            hint = 'A queue is known once weir has started with it and found its table or function.';
    end if;
    missing := internal.missing_right(new.caller, q);
    if missing is not null then
        raise exception 'permission denied for queue "%"', q.name using errcode = 'insufficient_privilege',
            hint = 'It needs ' || missing || '.';
    end if;
    body := convert_to(new.rows::text, 'UTF8');
    perform internal.check_job(new.rows, body, new.delay);

    -- Anyone can set weir.job, so it counts only in a session that weir could have opened.
    if pg_has_role(session_user, to_regrole(quote_ident(q.role)), 'member') then
        context := string_to_array(current_setting('weir.job', true), ',', '');
        select g.id into parent_group from weir.groups g where g.id = context[3]::uuid and g.ended_at is null;
    end if;
    -- An id with lane 0, as src/job/job.c lays it out. SQL makes no other id, and takes none apart.
    new.job := lpad(to_hex(floor(extract(epoch from accepted))::bigint), 8, '0') || '0000800080000000'
               || lpad(to_hex(nextval('weir.enqueued_jobs')), 8, '0');

    insert into weir.jobs (job, queue, run_at, delayed, first_row, rows, attempts, accepted_at, options, body,
                           body_bytes, category, group_id)
    values (new.job, q.name, accepted + new.delay, waits, 1, total, 0, accepted, '', body, octet_length(body),
            case when q.ordered and not waits then '(ordered)' else coalesce(nullif(context[4], q.category), '') end,
            parent_group);
    perform set_config('weir.has_enqueued', 'true', true); -- so that a batch knows that it leaves work
    insert into weir.outcomes (job, queue, rows, group_id) values (new.job, q.name, total, parent_group);
    insert into weir.count_changes (queue, name, amount)
    select q.name, 'accepted', total
    union all
    select q.name, c.name, c.amount from internal.waiting_counts(waits, total, octet_length(body)) c;
    return new;
end $$;
revoke all on function weir.receive from public; -- or anyone could hang it on a view of their own

-- Triggers fire in the order of their names.
create or replace trigger identify instead of insert on weir.inbox for each row execute function weir.identify();
create or replace trigger receive instead of insert on weir.inbox for each row execute function weir.receive();

-- However a waiting job ends, the rows that it held back go on.
create or replace function weir.after_jobs_end() returns trigger language plpgsql as $$
begin
    perform internal.drop_holds(array(select e.id from ended e));
    return null;
end $$;

create or replace trigger drop_holds after delete on weir.jobs referencing old table as ended
for each statement execute function weir.after_jobs_end();
