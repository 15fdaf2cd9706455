-- The whole weir schema, as a fresh install gets it, except for sql/functions/. docs/architecture.md says how the tables
-- work together. A change here needs a file in sql/migrations/ that does the same to an existing schema.

grant usage on schema weir to public; -- for weir.enqueue

---- The schema itself

-- One row. The id tells this schema from one made anew; `restarts` grows with each request to restart the workers.
create table weir.installation (
    id bigint not null,
    restarts bigint not null default 0,
    only_row boolean primary key default true check (only_row)
);
insert into weir.installation (id) values (('x' || left(md5(gen_random_uuid()::text), 15))::bit(60)::bigint + 1);

-- The versions that the schema has had. The last row says whose functions are installed: only that build writes.
create table weir.migrations (
    version integer primary key,
    applied_at timestamptz not null default now(),
    build text,
    release integer[]
);

---- Lanes and counts

-- What each kind of store says of itself: see StoreTraits in include/store/stores.h.
create table weir.stores (
    name text primary key,
    shared boolean not null,
    durable boolean not null
);

-- How far each lane is written, and what became of its rows. Only the batch that holds a row's lock changes it.
-- Whole jobs are written up to (jobs, rows, bytes), then `next_row` rows of the next, which end at `next_offset`.
create table weir.lanes (
    id bigint primary key,
    queue text not null,
    store text not null,
    jobs bigint not null default 0,
    rows bigint not null default 0,
    bytes bigint not null default 0,
    next_row integer not null default 0,
    next_offset integer not null default 0,
    tail_rows bigint not null default 0, -- the most that a batch has known the lane to hold
    written bigint not null default 0,
    skipped bigint not null default 0,
    failed bigint not null default 0,
    expired bigint not null default 0,
    cancelled bigint not null default 0,
    written_at timestamptz not null default now()
) with (fillfactor = 20);

-- What the process that keeps a lane last said of it. Apart from weir.lanes, so that saying it never waits for a batch.
create table weir.lane_heads (
    id bigint primary key,
    queue text not null,
    store text not null,
    place text,
    owner text not null,
    jobs bigint not null,
    rows bigint not null,
    sealed boolean not null,
    waiting_since timestamptz,
    seen_at timestamptz not null default now(),
    is_given_up boolean not null default false, -- an operator has said that its data directory will not come back
    epoch bigint -- its place in the order of all processes, if it needs one; 0 once it is written
) with (fillfactor = 20);
create index on weir.lane_heads (queue, epoch) where epoch > 0;

-- Lanes that their store has deleted.
create table weir.closed_lanes (
    id bigint primary key,
    closed_at timestamptz not null default now()
);

-- All that stays of a lane after `history`. Without it, an old copy of a data directory would be written again.
create table weir.pruned_lanes (
    id bigint primary key,
    queue text not null,
    store text not null,
    jobs bigint not null,
    rows bigint not null,
    bytes bigint not null
);

-- Jobs from first_job to before end_job that a lane could not deliver.
create table weir.gaps (
    lane bigint not null,
    first_job bigint not null,
    end_job bigint not null,
    queue text not null,
    rows bigint not null,
    detail text not null,
    found_at timestamptz not null default now(),
    primary key (lane, first_job)
);

-- Changes to a queue's counts that are not in weir.lanes. Rows are only inserted, so nobody waits, and are summed up
-- now and then. `name` is one of COUNTS in src/db/counts.c.
create table weir.count_changes (
    queue text not null,
    name text not null,
    amount bigint not null
);
alter table weir.count_changes replica identity full; -- or a publication FOR ALL TABLES would forbid deletes

---- PostgreSQL as a store

-- The lanes of `store = postgres`, and those that were handed over. sql/functions/store.sql says how they work.
create table weir.store_lanes (
    id bigint primary key,
    queue text not null,
    owner text,            -- the process that appends to it; null if all do
    slot integer not null, -- tells the owner's open lanes apart
    owner_writes boolean not null default false, -- that process has workers
    epoch bigint not null,
    ordinal bigint generated always as identity,
    server_started_at timestamptz not null default pg_postmaster_start_time(),
    sealed_jobs bigint,    -- its length; null while it takes jobs
    jobs bigint not null default 0, -- these three: its blocks are no longer needed up to there
    rows bigint not null default 0,
    bytes bigint not null default 0
) with (fillfactor = 20);
create index on weir.store_lanes (queue);

-- The records of jobs that were stored together. Their offsets count from the start of the block.
create table weir.store_blocks (
    lane bigint not null,
    start_jobs bigint not null,
    start_rows bigint not null,
    start_bytes bigint not null,
    end_jobs bigint not null,
    end_rows bigint not null,
    end_bytes bigint not null,
    accepted_at timestamptz not null,
    half integer not null,
    records bytea not null,
    primary key (lane, end_jobs, half)
) partition by list (half);
alter table weir.store_blocks alter records set storage external;
-- They are emptied with TRUNCATE, which a vacuum would only hold up.
create table weir.store_blocks_0 partition of weir.store_blocks for values in (0) with (autovacuum_enabled = off);
create table weir.store_blocks_1 partition of weir.store_blocks for values in (1) with (autovacuum_enabled = off);

-- One row: the half that takes new blocks.
create table weir.store_half (
    half integer not null default 0,
    since timestamptz not null default now(),
    only_row boolean primary key default true check (only_row)
);
insert into weir.store_half default values;

-- Moves with each append, so that an idle process need not read the lanes.
create sequence weir.store_appends;

-- The process that may keep an ordered queue's new jobs to itself. sql/functions/claims.sql has the rules.
create table weir.claims (
    queue text not null,
    process text not null,
    epoch bigint not null,
    asked_at timestamptz, -- when another process first wanted it given up
    primary key (queue, process)
);
create sequence weir.epochs;

---- Jobs

-- Rows that wait: a whole job, or a piece of one. A batch locks those that it takes, and deletes them.
create table weir.jobs (
    id bigint generated always as identity primary key,
    job uuid not null,
    queue text not null,
    run_at timestamptz not null, -- for a job with a ttl, never past its expiry
    delayed boolean not null,    -- which count its rows are in: delayed, or else pending
    first_row integer not null,  -- the number in the job of the first row that is left, from 1
    rows integer not null,       -- how many are left
    next_offset integer not null default 0, -- where in the body they begin
    attempts integer not null,   -- used so far
    accepted_at timestamptz not null,
    options bytea not null,      -- as in a lane's record: a line name=value for each
    body bytea,                  -- UTF-8; null if it is in weir.job_bodies
    category text not null default '', -- inherited from the job that enqueued it; empty for the queue's
    group_id uuid,
    sqlstate text,               -- why the last attempt failed
    detail text,
    body_bytes integer not null,
    part_ends integer[],         -- offsets at which the body can be cut; what precedes the first is its header
    expires_at timestamptz,
    needs_partition boolean not null default false,
    held boolean not null default false -- it waits only for earlier rows of its key
);
alter table weir.jobs alter body set storage external; -- uncompressed, so that a part can be read alone
create index on weir.jobs (queue, category, run_at, id);
create index on weir.jobs (job, first_row);
create index on weir.jobs (group_id) where group_id is not null;
create index jobs_queue_idx on weir.jobs (queue) where needs_partition;
create index on weir.jobs (queue, job);
create index on weir.jobs (queue, category, expires_at) where expires_at is not null;
create index retries on weir.jobs (queue, run_at) where attempts > 0 and not (held or needs_partition) and sqlstate <> 'WR010';

-- The keys by which a row of weir.jobs holds back later rows of an ordered queue: see sql/functions/holds.sql.
create table weir.holds (
    row_id bigint not null,
    key uuid not null,
    queue text not null,
    place bigint not null,
    first_row integer not null,
    primary key (row_id, key)
);
create index on weir.holds (queue, key, place, first_row);
create index on weir.holds (queue, place, first_row);
create sequence weir.hold_places;

-- The version at which a key was last deleted, so that an older row does not bring it back.
create table weir.deleted_keys (
    hash uuid primary key,
    version text not null,
    deleted_at timestamptz not null default now()
);
create index on weir.deleted_keys (deleted_at);

-- Queues whose version_column a trigger was seen to set. See sql/functions/versions.sql.
create table weir.stamped_versions (
    queue text primary key,
    target text not null,
    column_name text not null,
    triggers oid[] not null, -- all that the target had
    digest text not null
);

-- The body of a job whose callbacks may need its rows, until they have run.
create table weir.job_bodies (
    job uuid primary key,
    options bytea, -- null: the body is the JSON array that a callback gets
    body bytea not null
);
alter table weir.job_bodies alter body set storage external;

-- What the batch that meets a job in its lane must do with it: cancel it or, with run_at, run it at that time.
create table weir.job_commands (
    lane bigint not null,
    number bigint not null,
    run_at timestamptz,
    confirmed boolean not null default false, -- a cancel that no batch can have missed
    given_at timestamptz not null default now(),
    primary key (lane, number)
);

-- A job that did anything but succeed at once, or that has a name, a group or a callback. Its other rows are written,
-- skipped, in weir.jobs or still in the lane.
create table weir.outcomes (
    job uuid primary key,
    queue text not null,
    rows integer not null,
    failed integer not null default 0, -- forgotten rows stay in this count; retried ones leave it
    expired integer not null default 0,
    cancelled integer not null default 0,
    duplicate_of uuid,
    key_hash uuid,
    name text,
    group_id uuid,
    callback text,
    on_failure text,
    ended_at timestamptz, -- set once
    noted_at timestamptz not null default now(),
    lane bigint,          -- null unless some of its rows are still in that lane
    rows_in_lane integer not null default 0,
    accepted_at timestamptz,
    attempts integer      -- the most that any row has used. These two are null where they are not known
);
create index on weir.outcomes (ended_at);
create index on weir.outcomes (group_id) where group_id is not null;
create index on weir.outcomes (lane) where lane is not null;
create index on weir.outcomes (queue, job);
create index on weir.outcomes (name, job) where name is not null;
create index on weir.outcomes (key_hash) where key_hash is not null;

-- Rows that could not be written.
create table weir.failed_rows (
    id bigint generated always as identity primary key,
    queue text not null,
    job uuid not null,
    "row" integer not null,         -- from 1
    rows bigint not null default 1, -- more than 1 only for lost rows, or those of a large atomic job
    payload text not null,          -- JSON. In a database that is not UTF-8, with \u escapes
    options bytea not null,         -- how to read the payload, for a retry
    accepted_at timestamptz not null,
    "column" text,
    sqlstate text not null,
    detail text not null,
    attempts integer not null,
    failed_at timestamptz not null default now(),
    atomic boolean not null default false,
    lost boolean not null default false, -- it stands for rows that could not be read, so it cannot be retried
    "constraint" text,
    pg_detail text, -- the error's DETAIL. It may quote other rows of the table, so only operators see it
    -- Set if it failed together with the rest of its atomic 'job' or its 'request', and not for a fault of its own. Then
    -- what follows the first colon of `detail` may quote another of those rows.
    failed_with text
);
create index on weir.failed_rows (queue, id);
create index on weir.failed_rows (job);

-- Jobs whose client was told that rows had failed. One stays as long as the job's outcome, or any of its failed rows.
create table weir.reported_jobs (
    job uuid primary key
);

-- The values of `returning`, for the jobs of clients that wait. A table row holds many, since one for each would cost
-- as much as the user's own insert.
create table weir.returned_chunks (
    id bigint generated always as identity primary key,
    first_job uuid not null,
    last_job uuid not null,
    kept_until timestamptz not null,
    queue text not null,
    entries bytea not null, -- src/db/returned.c has the layout of these two
    sent bytea not null
);
alter table weir.returned_chunks alter entries set storage external, alter sent set storage external;
create index on weir.returned_chunks (first_job, last_job);
create index on weir.returned_chunks (kept_until);

-- What weir.enqueue inserts into, and the numbers in its jobs' ids. The triggers are in sql/functions/public.sql.
create view weir.inbox as
select null::text as queue, null::jsonb as rows, null::interval as delay, null::name as caller, null::uuid as job
where false;
grant insert (queue, rows, delay), select (job) on weir.inbox to public;
create sequence weir.enqueued_jobs minvalue 0 maxvalue 4294967295 cycle;

---- Keys

-- Idempotency keys, as hashes of the queue and the key.
create table weir.keys (
    hash uuid primary key,
    queue text not null,
    job uuid not null,
    body_hash bigint not null,
    accepted_at timestamptz not null,
    earlier_of uuid -- set, with a random hash, for a holder of that key in an earlier window: a lagging lane may repeat it
);
create index on weir.keys (earlier_of) where earlier_of is not null;
create index on weir.keys (queue, accepted_at);
create index on weir.keys (queue, job);

-- Outlives its queue, so that the queue's keys are still pruned at the right time.
create table weir.key_windows (
    queue text primary key,
    idempotency_window interval not null
);

-- The latest job that was posted with each `unique` key, as a hash of the queue and the key.
create table weir.unique_keys (
    hash uuid primary key,
    job uuid not null,
    held_until timestamptz -- the key is free from then on, even if the job has not ended
);
create index on weir.unique_keys (job);

---- Groups and callbacks

create table weir.groups (
    id uuid primary key default gen_random_uuid(),
    token text,                          -- the name of the token that made it
    keeps_output boolean not null,
    callback text,
    expected_jobs bigint,                -- set when it is closed
    seen_jobs bigint not null default 0, -- posted jobs that have left their lanes
    signalled boolean not null default false,
    output_bytes bigint not null default 0,
    created_at timestamptz not null default now(),
    ended_at timestamptz
);
create index on weir.groups (coalesce(ended_at, created_at));

-- The lines of a group's output.
create table weir.outputs (
    id bigint generated always as identity primary key,
    group_id uuid not null,
    job uuid not null,
    "row" integer not null,
    attempt integer not null,
    number integer not null,
    line text not null,
    flushed boolean not null,
    unique (job, "row", attempt, number) -- a row that is run again after a rollback repeats no flushed line
);
create index on weir.outputs (group_id, id);

-- Which calls need which row of weir.job_bodies.
create table weir.body_users (
    call_job uuid primary key,
    job uuid not null
);
create index on weir.body_users (job);

-- Calls of callbacks are jobs: see sql/functions/calls.sql.
create index waiting_calls on weir.jobs (job) where queue like 'callback:%';
create index failed_calls on weir.failed_rows (job) where queue like 'callback:%';
create index failed_calls_by_age on weir.failed_rows (failed_at) where queue like 'callback:%';

---- URL queues

-- The requests of a URL queue that a process is sending, or is about to. They stay in weir.jobs meanwhile.
create table weir.leases (
    queue text not null,
    process text not null,
    row_ids bigint[] not null,
    slots integer not null, -- its share of the queue's concurrency
    expires_at timestamptz not null,
    primary key (queue, process)
) with (fillfactor = 20);
alter table weir.leases alter row_ids set storage main;

-- When a URL queue with a `rate` may start its next request.
create table weir.rates (
    queue text primary key,
    next_at timestamptz not null
) with (fillfactor = 20);

---- Schedules, and what operators have set

create table weir.schedules (
    name text primary key,
    definition text not null,           -- of its times, as the last process to look had it
    handled_until timestamptz not null, -- each time up to this one has had its job, or was missed
    last_at timestamptz,
    last_job uuid,
    next_at timestamptz,
    problem text,                       -- why the job for `next_at` could not be made
    seen_at timestamptz not null default now()
);

create table weir.pauses (
    queue text primary key,
    paused_at timestamptz not null default now()
);

-- A limit that is null keeps the file's value, or the default.
create table weir.categories (
    name text primary key,
    default_workers integer,
    max_workers integer,
    max_active_workers integer
);

---- Processes and their queues

-- The queues that processes are configured with, so that weir.enqueue knows their targets.
create table weir.queues (
    name text primary key,
    target text not null, -- qualified and quoted
    is_function boolean not null,
    mode text not null,
    category text not null,
    role name not null default current_user,
    seen_at timestamptz not null default now(),
    may_delete boolean not null default false, -- by its mode, or by delete_when
    is_described boolean not null default true, -- the target is a table or a function
    ordered boolean not null default false
);

-- What each process last said of itself.
create table weir.processes (
    name text primary key,
    seen_at timestamptz not null default now(),
    workers text not null default '[]' -- the JSON that GET /v1/workers shows; SQL does not read it
) with (fillfactor = 20);

-- The settings that each process has for each of its queues, and why it cannot write to it.
create table weir.process_queues (
    process text not null,
    queue text not null,
    target text not null,
    sql_name text, -- null until the target has been found
    mode text not null,
    ordered boolean not null,
    store text not null,
    category text not null,
    idempotency_window interval not null,
    reason text,
    shares_order boolean not null default false, -- it takes posts whose order among all processes matters
    primary key (process, queue)
);
create index on weir.process_queues (queue);

-- The posts that each process has refused in the last minute.
create table weir.refusals (
    process text not null,
    queue text not null,
    source text not null,      -- empty for a plain post
    status integer not null,
    last_at timestamptz not null,
    counts integer[] not null, -- in the second of last_at, and in each before it
    detail text not null,      -- of the last
    primary key (process, queue, source, status)
) with (fillfactor = 20);

-- The keys with which processes have signed links to jobs: see include/auth/job_link.h. A job may outlive its process by
-- years, so they stay.
create table weir.link_keys (
    id bigint primary key,
    secret bytea not null
);

-- Queues whose batches have got in each other's way. See sql/functions/conflicts.sql.
create table weir.conflicts (
    queue text primary key,
    seen_at timestamptz not null,
    serial_until timestamptz not null,
    period interval not null
);
