-- One release writes at a time. Dropping the functions of version 15 stops any process that still uses them.

do $$
declare
    obsolete regprocedure;
begin
    for obsolete in
        select p.oid from pg_catalog.pg_proc p where p.pronamespace = 'weir'::regnamespace and p.proname ~ '^v[0-9a-f]{8}_'
    loop
        execute format('drop function %s', obsolete);
    end loop;
end $$;

-- A schema that began at version 10 has neither `function_sets` nor `min_version`.
drop table if exists weir.function_sets;
alter table weir.migrations drop if exists min_version, add build text, add release integer[];

-- A failed row from version 10 names its constraint only in the message.
update weir.failed_rows set "constraint" = substring(detail from 'violates [a-z ]+ constraint "([^"]+)"')
where "constraint" is null and sqlstate like '23%';

-- Only the message told which rows had failed together with others.
alter table weir.failed_rows add failed_with text;
update weir.failed_rows set failed_with = case when detail like 'the job is atomic, and %' then 'job' else 'request' end
where atomic and detail like 'the job is atomic, and %' or detail like 'the receiver answered %';

alter table weir.queues drop columns; -- nothing reads it

-- Only the mode told a target that is neither a table nor a function.
alter table weir.queues add is_described boolean not null default true;
update weir.queues set is_described = false where mode = 'url';
