-- A job holds its `unique` key no longer than its ttl, and stores say what they are.

alter table weir.unique_keys add held_until timestamptz;
update weir.unique_keys k set held_until = w.expires_at
from (select job, max(expires_at) as expires_at from weir.jobs where expires_at is not null group by job) w
where w.job = k.job;

create table weir.stores (
    name text primary key,
    shared boolean not null,
    durable boolean not null
);
