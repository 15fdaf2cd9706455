-- Calls of callbacks become jobs: see sql/functions/calls.sql. Each keeps its id, which is its webhook-id.

lock table weir.calls;
create view weir.moved_calls as
select c.*, 'callback:' || c.callback as new_queue, overlay(c.id::text placing '8' from 15)::uuid as new_job,
       json_build_object('id', c.id, 'job', c.job, 'queue', c.queue, 'group', c.about_group, 'rows', c.total_rows,
                         'failed', c.failed, 'expired', c.expired, 'cancelled', c.cancelled,
                         'is_duplicate', c.is_duplicate, 'name', c.job_name)::text as call
from weir.calls c;

with added as (
    insert into weir.jobs (job, queue, category, run_at, delayed, first_row, rows, attempts, accepted_at, options, body,
                           body_bytes, group_id, detail)
    select new_job, new_queue, category, run_at, run_at > now(), 1, 1, attempts, created_at, '', body, octet_length(body),
           group_id, detail
    from weir.moved_calls, convert_to(call, 'UTF8') body where run_at is not null order by run_at
    returning queue, delayed, body_bytes)
insert into weir.count_changes (queue, name, amount)
select queue, case when delayed then 'delayed' else 'pending' end, count(*) from added group by 1, 2
union all
select queue, 'waiting_bytes', sum(body_bytes) from added group by 1;

with added as (
    insert into weir.failed_rows (queue, job, "row", payload, options, accepted_at, sqlstate, detail, attempts, failed_at)
    select new_queue, new_job, 1, call, '', created_at, 'WR013', coalesce(detail, ''), attempts, coalesce(failed_at, now())
    from weir.moved_calls where run_at is null
    returning queue)
insert into weir.count_changes (queue, name, amount) select queue, 'failed', count(*) from added group by 1;

create table weir.body_users (
    call_job uuid primary key,
    job uuid not null
);
create index on weir.body_users (job);
insert into weir.body_users (call_job, job) select new_job, job from weir.moved_calls where job is not null;

drop view weir.moved_calls;
drop table weir.calls;
create index waiting_calls on weir.jobs (job) where queue like 'callback:%';
create index failed_calls on weir.failed_rows (job) where queue like 'callback:%';
create index failed_calls_by_age on weir.failed_rows (failed_at) where queue like 'callback:%';
