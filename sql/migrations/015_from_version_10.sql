-- From version 10 to version 15, in one step. sql/schema.sql says what the tables are for.

lock table weir.lanes, weir.calls, weir.jobs, weir.outcomes, weir.failed_rows, weir.tallies;

drop view weir.lane_books, weir.live_processes;

create table weir.count_changes (
    queue text not null,
    name text not null,
    amount bigint not null
);
alter table weir.count_changes replica identity full;

alter table weir.jobs
    alter body drop not null,
    alter body set storage external,
    add body_bytes integer,
    add part_ends integer[],
    add expires_at timestamptz,
    add needs_partition boolean not null default false,
    add handed_over boolean not null default false;
update weir.jobs j
set body_bytes = octet_length(j.body), expires_at = weir.job_expiry(j.accepted_at, j.options);
alter table weir.jobs alter body_bytes set not null;
create index on weir.jobs (queue) where needs_partition;
create index on weir.jobs (queue) where handed_over;

insert into weir.count_changes (queue, name, amount)
select t.queue, c.key, sum(c.value::bigint) from weir.tallies t, jsonb_each_text(to_jsonb(t) - 'queue') c group by 1, 2
union all
select queue, 'delayed', sum(delayed) from weir.lanes group by queue
union all
select queue, 'waiting_bytes', sum(body_bytes) from weir.jobs group by queue;
drop table weir.tallies;
alter table weir.lanes drop delayed;

create table weir.job_bodies (
    job uuid primary key,
    options bytea,
    body bytea not null
);
alter table weir.job_bodies alter body set storage external;
insert into weir.job_bodies (job, body)
select job, callback_rows from weir.outcomes where callback_rows is not null
union all
select job, rows from weir.calls where rows is not null
on conflict do nothing;

alter table weir.outcomes
    add lane bigint,
    add rows_in_lane integer not null default 0;
update weir.outcomes o
set lane = (weir.job_place(o.job)).lane,
    rows_in_lane = greatest(0, o.rows - (select l.next_row from weir.lanes l where l.id = (weir.job_place(o.job)).lane))
where o.in_lane;
alter table weir.outcomes drop in_lane, drop callback_rows;
create index on weir.outcomes (lane) where lane is not null;

alter table weir.failed_rows
    add atomic boolean not null default false,
    add lost boolean not null default false;
update weir.failed_rows f set atomic = weir.is_atomic(f.options), lost = weir.is_gap(f)
where weir.is_atomic(f.options) or weir.is_gap(f);

alter table weir.calls
    add about_group uuid,
    add job_name text,
    add total_rows bigint not null default 2,
    add failed bigint not null default 0,
    add expired bigint not null default 0,
    add cancelled bigint not null default 0,
    add is_duplicate boolean not null default false,
    add failed_at timestamptz;
-- A stored call has only a status, so it gets the smallest counts that give that status.
update weir.calls
set about_group = (info ->> 'group')::uuid, job_name = info ->> 'name',
    failed = case info ->> 'status' when 'failed' then 2 when 'partial' then 1 else 0 end,
    expired = case info ->> 'status' when 'expired' then 2 else 0 end,
    cancelled = case info ->> 'status' when 'cancelled' then 2 else 0 end,
    is_duplicate = info ->> 'status' = 'duplicate', failed_at = case when run_at is null then now() end;
alter table weir.calls drop info, drop rows, alter total_rows drop default;
create index on weir.calls (job);
create index on weir.calls (failed_at) where failed_at is not null;

create table weir.job_commands (
    lane bigint not null,
    number bigint not null,
    run_at timestamptz,
    confirmed boolean not null default false,
    given_at timestamptz not null default now(),
    primary key (lane, number)
);
insert into weir.job_commands (lane, number, run_at, confirmed, given_at)
select o.lane, o.number, o.run_at, c.lane is not null, o.given_at
from weir.orders o left join weir.cancellations c using (lane, number);
drop table weir.orders, weir.cancellations;

alter table weir.processes drop report, add workers text not null default '[]';

create table weir.process_queues (
    process text not null,
    queue text not null,
    target text not null,
    sql_name text,
    mode text not null,
    ordered boolean not null,
    store text not null,
    category text not null,
    idempotency_window interval not null,
    reason text,
    primary key (process, queue)
);
create index on weir.process_queues (queue);

create table weir.key_windows (
    queue text primary key,
    idempotency_window interval not null
);

create table weir.conflicts (
    queue text primary key,
    seen_at timestamptz not null,
    serial_until timestamptz not null,
    period interval not null
);

alter table weir.lane_heads add is_given_up boolean not null default false;

-- The internal functions of version 10. The public ones stay, with their grants.
drop function
    weir.look_up, weir.resolve, weir.type_version, weir.fingerprint, weir.base_type, weir.type_class,
    weir.describe_columns, weir.describe_keys, weir.describe, weir.read_in_zone, weir.to_time, weir.to_micros,
    weir.queue_lock, weir.prepare_transaction, weir.evict_silent_holder, weir.begin_batch, weir.finish_batch,
    weir.take_due_jobs, weir.claim_keys, weir.ended_state, weir.job_state, weir.settle_groups, weir.settle_jobs,
    weir.note_outcomes, weir.due_work, weir.rfc3339, weir.from_micros, weir.answer, weir.refusal, weir.call_again,
    weir.control_look, weir.lock_reason, weir.lock_holders, weir.revive_lanes, weir.control_survey,
    weir.control_fingerprints, weir.note_heads, weir.is_served, weir.note_queues, weir.control_heartbeat,
    weir.control_books, weir.context, weir.enter_row, weir.add_output, weir.missing_right, weir.check_job,
    weir.callback_function, weir.run_call, weir.job_place, weir.job_facts, weir.job_refusal, weir.job_may_appear,
    weir.job_report, weir.job_answer, weir.control_jobs, weir.barrier, weir.lock_pieces, weir.await_order,
    weir.await_pieces, weir.request_facts, weir.cancel_pieces, weir.control_cancel, weir.job_expiry,
    weir.release_pieces, weir.control_release, weir.queue_refusal, weir.interrupt_batches, weir.control_pause,
    weir.control_adopt, weir.skip_gap, weir.control_resume, weir.control_restart, weir.control_categories,
    weir.control_category_put, weir.control_category_delete, weir.read_moment, weir.failed_refusal, weir.failed_step,
    weir.control_failed_list, weir.control_failed_summary, weir.is_atomic, weir.is_gap, weir.retry_rows,
    weir.forget_rows, weir.clear_failed, weir.control_failed_retry, weir.control_failed_forget,
    weir.control_failed_mend, weir.group_report, weir.group_refusal, weir.group_answer, weir.control_groups,
    weir.control_group_create, weir.control_group_close, weir.control_calls, weir.control_calls_retry,
    weir.fold_tallies, weir.prune_lanes, weir.prune_orders, weir.prune_groups, weir.prune_outcomes, weir.prune_keys,
    weir.control_prune;
drop type weir.job_facts;

alter table weir.queues add may_delete boolean not null default false;

create table weir.schedules (
    name text primary key,
    definition text not null,
    handled_until timestamptz not null,
    last_at timestamptz,
    last_job uuid,
    next_at timestamptz,
    problem text,
    seen_at timestamptz not null default now()
);

alter table weir.failed_rows
    add "constraint" text,
    add pg_detail text;

create index on weir.outcomes (queue, job);
create index on weir.outcomes (name, job) where name is not null;
create index on weir.outcomes (key_hash) where key_hash is not null;
create index on weir.jobs (queue, job);
create index on weir.keys (queue, job);

create table weir.leases (
    queue text not null,
    process text not null,
    row_ids bigint[] not null,
    slots integer not null,
    expires_at timestamptz not null,
    primary key (queue, process)
) with (fillfactor = 20);
alter table weir.leases alter row_ids set storage main;

create table weir.rates (
    queue text primary key,
    next_at timestamptz not null
) with (fillfactor = 20);

create index on weir.jobs (queue, category, expires_at) where expires_at is not null;

create table weir.unique_keys (
    hash uuid primary key,
    job uuid not null
);
create index on weir.unique_keys (job);

create table weir.returned_chunks (
    id bigint generated always as identity primary key,
    first_job uuid not null,
    last_job uuid not null,
    kept_until timestamptz not null,
    queue text not null,
    entries bytea not null,
    sent bytea not null
);
alter table weir.returned_chunks alter entries set storage external, alter sent set storage external;

create index on weir.returned_chunks (first_job, last_job);
create index on weir.returned_chunks (kept_until);
