-- The tables of the weir schema. docs/architecture.md says how they work together.

-- One row. The id tells this schema from one made anew; `restarts` grows with each request to restart the workers.
create table weir.installation (
    id bigint not null,
    restarts bigint not null default 0,
    only_row boolean primary key default true check (only_row)
);
insert into weir.installation (id) values (('x' || left(md5(gen_random_uuid()::text), 15))::bit(60)::bigint + 1);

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
    delayed bigint not null default 0, -- moved to weir.jobs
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
    seen_at timestamptz not null default now()
) with (fillfactor = 20);

-- Changes to a queue's counts that are not a lane's. They are only inserted, so nobody waits, and folded now and then.
-- A queue's count is the sum over its lanes and its tallies. A lane's `accepted` is its tail, and its `pending` what
-- lies past its position.
create table weir.tallies (
    queue text not null,
    accepted bigint not null default 0,
    pending bigint not null default 0,
    delayed bigint not null default 0,
    written bigint not null default 0,
    skipped bigint not null default 0,
    failed bigint not null default 0,
    expired bigint not null default 0,
    cancelled bigint not null default 0,
    forgotten bigint not null default 0,
    dropped bigint not null default 0
);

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
    body bytea not null,         -- UTF-8
    category text not null default '', -- inherited from the job that enqueued it; empty for the queue's
    group_id uuid,
    sqlstate text,               -- why the last attempt failed
    detail text
);
create index on weir.jobs (queue, category, run_at, id);
create index on weir.jobs (job);
create index on weir.jobs (group_id) where group_id is not null;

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
    callback_rows bytea,        -- the job's rows as a JSON array, until its callbacks are made
    in_lane boolean not null,   -- some of its rows have not left the lane
    ended_at timestamptz,       -- set by weir.settle_jobs, once
    noted_at timestamptz not null default now()
);
create index on weir.outcomes (ended_at);
create index on weir.outcomes (group_id) where group_id is not null;

create table weir.failed_rows (
    id bigint generated always as identity primary key,
    queue text not null,
    job uuid not null,
    "row" integer not null,          -- from 1
    rows bigint not null default 1,  -- more than 1 only for the rows of a gap, which cannot be retried
    payload text not null,           -- JSON. In a database that is not UTF-8, with \u escapes
    options bytea not null,          -- how to read the payload, for a retry
    accepted_at timestamptz not null,
    "column" text,
    sqlstate text not null,
    detail text not null,
    attempts integer not null,
    failed_at timestamptz not null default now()
);
create index on weir.failed_rows (queue, id);
create index on weir.failed_rows (job);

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

-- What the batch that meets a job in its lane must do with it: cancel it, or (with run_at) release it.
create table weir.orders (
    lane bigint not null,
    number bigint not null,
    run_at timestamptz,
    given_at timestamptz not null default now(),
    primary key (lane, number)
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

-- The queues that processes are configured with, so that weir.enqueue knows their targets.
create table weir.queues (
    name text primary key,
    target text not null, -- qualified and quoted
    is_function boolean not null,
    mode text not null,
    columns text[],       -- those that clients may set; null for all
    category text not null,
    role name not null default current_user,
    seen_at timestamptz not null default now()
);

-- What each process last said of itself: its workers, and why its queues are blocked.
create table weir.processes (
    name text primary key,
    report json not null,
    seen_at timestamptz not null default now()
) with (fillfactor = 20);

create table weir.groups (
    id uuid primary key default gen_random_uuid(),
    token text,                         -- the name of the token that made it
    keeps_output boolean not null,
    callback text,
    expected_jobs bigint,               -- set when it is closed
    seen_jobs bigint not null default 0, -- posted jobs that have left their lanes
    signalled boolean not null default false,
    output_bytes bigint not null default 0,
    created_at timestamptz not null default now(),
    ended_at timestamptz
);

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

-- Callbacks that have yet to succeed.
create table weir.calls (
    id uuid primary key default gen_random_uuid(),
    callback text not null,
    queue text,    -- null for a group's callback
    category text not null,
    job uuid,
    group_id uuid, -- the group that waits for this call
    rows bytea,    -- a JSON array
    info jsonb not null,
    run_at timestamptz, -- null once it has failed for good
    attempts integer not null default 0,
    detail text,   -- why the last attempt failed
    created_at timestamptz not null default now()
);
create index on weir.calls (callback, category, run_at);
create index on weir.calls (group_id) where group_id is not null;
