-- What is wrong with one queue's table and failed rows, given the jobs in `sent`.
with kept as (
    select job, n, n < 1 or note is distinct from (%(notes)s::text[])[n %% cardinality(%(notes)s::text[]) + 1] || job
                   or amount::text is distinct from job || '.' || n as changed
    from {table}
    union all
    select (payload::jsonb ->> 'job')::int, (payload::jsonb ->> 'n')::int,
           payload::jsonb ->> 'n' is distinct from '0' or sqlstate <> '23514'
    from weir.failed_rows where queue = %(queue)s and not lost
), jobs as (
    select job, s.answer, s.rows + s.has_bad_row::int as sent, coalesce(k.different, 0) as different, k.rows,
           k.changed or k.last > s.rows as changed
    from (select job, count(*) as rows, count(distinct n) as different, max(n) as last,
                 bool_or(changed is not false) as changed
          from kept group by job) k
    full join (select * from sent where queue = %(queue)s) s using (job)
), steps as (
    -- A client waits for each answer. A job that got none may have arrived after its next.
    select job, (job, n) < (lag(job) over by_client, lag(n) over by_client) as backwards
    from {table} join sent using (job)
    where starts_with(%(queue)s, 'ordered') and answer = 'acknowledged'
    window by_client as (partition by client order by arrival)
), missing as (
    select job, sent - different as rows from jobs where different < sent and (answer = 'acknowledged' or different > 0)
), findings (job, finding) as (
    select job, 'rows are lost' from missing
    where not %(may_have_gaps)s or (select sum(rows) from missing) >
          (select coalesce(sum(rows), 0) from weir.failed_rows where queue = %(queue)s and lost)
    union all
    select job, 'rows are repeated' from jobs where rows > different
    union all
    select job, 'rows are changed' from jobs where changed or answer is null
    union all
    select job, 'refused rows are written' from jobs where answer = 'refused' and different > 0
    union all
    select distinct job, 'rows are reordered' from steps where backwards
)
select %(queue)s::text as queue, finding, count(*) as jobs, (array_agg(job order by job))[:5] as examples
from findings group by finding order by finding
