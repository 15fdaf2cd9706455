-- The values of `returning` are kept many to a table row, since a row for each cost as much as the user's own insert.

create table weir.returned_chunks (
    id bigint generated always as identity primary key,
    first_job uuid not null,
    last_job uuid not null,
    kept_until timestamptz not null,
    queue text not null,
    entries bytea not null, -- src/db/returned.c has the layout of these two
    sent bytea not null
);
alter table weir.returned_chunks alter entries set storage external, alter sent set storage external; -- not compressed

-- A row without a value may yet be tried again, so its entry must not count as final.
lock table weir.returned_rows;
insert into weir.returned_chunks (first_job, last_job, kept_until, queue, entries, sent)
select r.job, r.job, r.kept_until, r.queue,
       substr(uuid_send(r.job), 13) || int4send(r."row" - 1) || int4send((r.value is null)::integer)
           || int4send(coalesce(length(r.sent), 0)) || int4send(coalesce(length(r.value), 0)) || coalesce(r.value, ''),
       coalesce(r.sent, '')
from weir.returned_rows r;
drop table weir.returned_rows;

create index on weir.returned_chunks (first_job, last_job);
create index on weir.returned_chunks (kept_until);
