-- name: BEGIN_BATCH
-- The arguments follow as constants, so that this is one round trip.
begin isolation level read committed;
select * from weir.begin_batch

-- name: FINISH_BATCH
select weir.finish_batch($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18);

-- name: READ_ORDERS
select number, weir.to_micros(run_at) from weir.orders where lane = $1 and number >= $2 and number < $3 order by number;

-- name: DROP_ORDERS
delete from weir.orders where lane = $1 and number = any ($2::text[]::bigint[]);

-- name: TAKE_DUE_JOBS
select (piece).id, (piece).job, (piece).first_row, (piece).rows, (piece).next_offset, (piece).attempts,
       weir.to_micros((piece).accepted_at), (piece).options, (piece).body, (piece).delayed, (piece).sqlstate, more
from weir.take_due_jobs($1, $2, weir.to_time($3), $4, $5, $6);

-- name: CLAIM_KEYS
select * from weir.claim_keys($1, $2::bigint * interval '1 microsecond', $3::text[]::uuid[], $4::text[]::uuid[],
                              $5::text[]::bigint[], array(select weir.to_time(t::bigint) from unnest($6::text[]) t));

-- name: READ_GROUPS
select g.id is not null, g.ended_at is not null, g.keeps_output
from unnest($1::text[]::uuid[]) with ordinality asked (id, place) left join weir.groups g using (id) order by place;

-- name: ADD_FAILED_ROWS
insert into weir.failed_rows (queue, job, "row", rows, payload, options, accepted_at, "column", sqlstate, detail, attempts)
select $1, job::uuid, "row"::integer, rows::bigint, payload, options, weir.to_time(accepted_at::bigint), "column",
       sqlstate, detail, attempts::integer
from unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::bytea[], $7::text[], $8::text[], $9::text[], $10::text[],
            $11::text[]) f (job, "row", rows, payload, options, accepted_at, "column", sqlstate, detail, attempts);

-- name: ADD_WAITING_JOBS
insert into weir.jobs (queue, category, delayed, job, run_at, first_row, rows, attempts, accepted_at, options, body,
                       group_id, sqlstate, detail)
select $1, $2, true, job::uuid, weir.to_time(run_at::bigint), first_row::integer, rows::integer, attempts::integer,
       weir.to_time(accepted_at::bigint), options, body, group_id::uuid, sqlstate, detail
from unnest($3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::bytea[], $10::bytea[],
            $11::text[], $12::text[], $13::text[])
     w (job, run_at, first_row, rows, attempts, accepted_at, options, body, group_id, sqlstate, detail);

-- name: USE_WAITING_JOBS
with used as (
    select id::bigint, rows::integer, next_offset::integer
    from unnest($1::text[], $2::text[], $3::text[]) u (id, rows, next_offset)
), begun as (
    update weir.jobs j set first_row = j.first_row + u.rows, rows = j.rows - u.rows, next_offset = u.next_offset
    from used u where j.id = u.id and u.next_offset is not null
)
delete from weir.jobs where id = any (array(select id from used where next_offset is null));

-- name: ADD_GAPS
insert into weir.gaps (queue, lane, first_job, end_job, rows, detail)
select $1, $2, first_job::bigint, end_job::bigint, rows::bigint, detail
from unnest($3::text[], $4::text[], $5::text[], $6::text[]) g (first_job, end_job, rows, detail)
on conflict do nothing;

-- name: NOTE_OUTCOMES
-- The pieces of one job may share a batch.
select weir.note_outcomes($1, $2, array(
    select row(job::uuid, null, sum(rows::integer), sum(failed::integer), sum(expired::integer), sum(cancelled::integer),
               min(duplicate_of)::uuid, min(key_hash)::uuid, min(name), min(group_id)::uuid, min(callback),
               min(on_failure), (array_agg(callback_rows) filter (where callback_rows is not null))[1],
               bool_or(in_lane::boolean), null, null)::weir.outcomes
    from unnest($3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::text[], $10::text[],
                $11::text[], $12::text[], $13::text[], $14::bytea[], $15::text[])
         n (job, rows, failed, expired, cancelled, duplicate_of, key_hash, name, group_id, callback, on_failure,
            callback_rows, in_lane)
    group by job));

-- name: ADD_OUTPUT
select weir.add_output(array(
    select row(place, group_id::uuid, job::uuid, "row"::integer, attempt::integer, number::integer, line,
               flushed::boolean)::weir.outputs
    from unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[]) with ordinality
         o (group_id, job, "row", attempt, number, line, flushed, place)));

-- name: DUE_WORK
select * from weir.due_work();
