-- Commands to cancel or release a job that is still in its lane, and the release of one that waits.
-- src/admin/jobs/cancel.c explains the protocol.

-- With a null `delay` the command is a cancel, which replaces a release. A release does not replace a cancel.
create function internal.put_command(lane_id bigint, job_number bigint, delay interval, out stored boolean)
language plpgsql as $$
begin
    insert into weir.job_commands as c (lane, number, run_at) values (lane_id, job_number, now() + delay)
    on conflict (lane, number) do update set run_at = excluded.run_at, given_at = now()
    where delay is null or c.run_at is not null;
    stored := found;
end $$;

create function internal.confirm_cancel(lane_id bigint, job_number bigint, out was_there boolean) language plpgsql as $$
begin
    update weir.job_commands c set confirmed = true where (c.lane, c.number) = (lane_id, job_number) and c.run_at is null;
    was_there := found;
end $$;

-- `was_there` means that no batch has applied the command.
create function internal.withdraw_command(lane_id bigint, job_number bigint, only_release boolean, out was_there boolean)
language plpgsql as $$
begin
    delete from weir.job_commands c
    where (c.lane, c.number) = (lane_id, job_number) and (c.run_at is not null or not only_release);
    was_there := found;
end $$;

create function internal.read_commands(lane_id bigint, first_job bigint, end_job bigint)
returns table (number bigint, run_in interval) language sql as $$
    select c.number, c.run_at - clock_timestamp() from weir.job_commands c
    where c.lane = lane_id and c.number >= first_job and c.number < end_job order by c.number
$$;

create function internal.drop_commands(lane_id bigint, numbers bigint[]) returns void language sql as $$
    delete from weir.job_commands c where c.lane = lane_id and c.number = any (numbers)
$$;

-- The ids of a job's rows in weir.jobs, in parts for release_waiting_rows.
create function internal.split_waiting_job(job_id uuid, after bigint, part_size bigint)
returns table (row_ids bigint[], last_id bigint) language sql stable as $$
    select array_agg(n.id), max(n.id)
    from (select j.id, (row_number() over (order by j.id) - 1) / part_size as part
          from (select j.id from weir.jobs j where j.job = job_id offset 0) j where j.id > after) n
    group by n.part order by n.part
$$;

-- It is `busy` while a batch has any of the rows. A delay also has to wait for the requests under way, which may fail.
-- The rows that are due are put off meanwhile, or a large job would always have one under way.
create function internal.release_waiting_rows(row_ids bigint[], delay interval, out busy boolean, out changed boolean,
                                              out has_moved_on boolean) language plpgsql as $$
declare
    locked bigint[] := array(select j.id from weir.jobs j where j.id = any (row_ids) for update skip locked);
    present bigint := (select count(*) from weir.jobs j where j.id = any (row_ids));
    moved bigint[] := array(select unnest(locked)
                            except select r.id from weir.jobs j, internal.leased_rows(j.queue) r where j.id = locked[1]);
begin
    has_moved_on := present < cardinality(row_ids);
    busy := cardinality(locked) < present or cardinality(moved) < present and delay > interval '0';
    if not internal.may_drop_holds(moved) then
        busy := true;
        moved := '{}';
    elsif busy then
        moved := array(select j.id from weir.jobs j where j.id = any (moved) and j.run_at <= clock_timestamp());
    end if;
    changed := moved <> '{}' or present > 0 and not busy;
    -- A microsecond apart, so that the job's rows keep their order among themselves.
    perform internal.postpone_waiting_jobs(array_agg(m.id), array_agg(delay + m.step * interval '1 microsecond'))
    from (select j.id, row_number() over (order by j.first_row, j.id)
                       - case when delay > interval '0' then 1 else cardinality(moved) end as step
          from weir.jobs j where j.id = any (moved)) m;
end $$;
