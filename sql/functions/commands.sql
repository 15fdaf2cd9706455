-- Commands to cancel or release a job that is still in its lane. src/admin/jobs/cancel.c explains the protocol.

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
