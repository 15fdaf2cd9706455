-- name: BEGIN_CALLS
begin isolation level read committed;
select weir.prepare_transaction(1000);

-- name: TAKE_CALLS
select id, attempts, info ->> 'group' from weir.calls
where callback = $1 and category = $2 and run_at <= weir.to_time($3)
order by run_at limit $4 for update skip locked;

-- name: RUN_CALL
select weir.run_call($1, $2, $3);

-- name: UNHOLD_GROUPS
with freed as (
    update weir.calls set group_id = null
    where id in (select id from weir.calls where callback = $1 and group_id is not null for update skip locked)
    returning info ->> 'group' as group_id)
select distinct group_id from freed;

-- name: LEASE_CALLS
with due as (
    select id from weir.calls where callback = $1 and category = $2 and run_at <= weir.to_time($3)
    order by run_at limit $4 for update skip locked
)
update weir.calls c set run_at = weir.to_time($5) from due where c.id = due.id
returning c.id, c.attempts, c.info ->> 'group', c.rows, c.info || jsonb_build_object('worker', $6::text),
          case when c.job is null then 'group.' else 'job.' end || (c.info ->> 'status'), weir.to_micros(c.created_at);

-- name: DROP_CALL
delete from weir.calls where id = $1;

-- name: FAIL_CALL
update weir.calls
set attempts = attempts + 1, detail = $2, run_at = weir.to_time($3),
    group_id = case when $3 is not null then group_id end
where id = $1;

-- name: SETTLE_CALLED_GROUPS
select weir.settle_groups($1::text[]::uuid[]);

-- name: SIGNAL_GROUPS
update weir.groups set signalled = true where id = any ($1::text[]::uuid[]);
