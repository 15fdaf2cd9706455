-- One order for lanes and waiting jobs, and the versions that deletes leave behind.

update weir.jobs j set category = '(ordered)', run_at = h.run_at
from (select id, max(accepted_at) over (partition by queue order by id) as run_at from weir.jobs where handed_over) h
where j.id = h.id;
alter table weir.jobs drop handed_over, add held boolean not null default false;
drop index weir.jobs_job_idx;
create index on weir.jobs (job, first_row);
alter table weir.queues add ordered boolean not null default false;
update weir.queues q set ordered = true where exists (select from weir.process_queues p where p.queue = q.name and p.ordered);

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

create table weir.deleted_keys (
    hash uuid primary key,
    version text not null,
    deleted_at timestamptz not null default now()
);
create index on weir.deleted_keys (deleted_at);
