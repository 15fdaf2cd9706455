-- name: CONTROL_SETTINGS
-- Precedes each call. Control never waits long for a lock, because a stuck batch may hold it. Its tables grow from
-- nothing to millions of rows between two runs of ANALYZE, so plans must not count on their being small.
set transaction isolation level read committed;
set local lock_timeout = '25ms';
set local statement_timeout = '4s';
set local jit = off;
set local plan_cache_mode = force_generic_plan;
set local enable_seqscan = off;

-- name: CONTROL_NO_SYNC
-- For upkeep, which is simply done again if a crash loses it.
set local synchronous_commit = off;

-- name: CONTROL_SYNC
-- For what an operator is told has happened.
select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') = 'off';
