"""[schedule]: one job for each time, through clock changes and outages."""

import datetime
import itertools
import signal
import time

import pytest

from harness import eventually, run_weir

TABLE = "create table t (kind text, n numeric, at timestamptz)"
QUEUE = "[queue t]\nreceived_at = at\n"
# A cron expression, its zone, a moment in UTC, and the times that follow it.
TIMES = {
    "shanghai": ("0 3 * * *", "Asia/Shanghai", "2026-01-01 19:00", ["01-02 19:00", "01-03 19:00"]),
    "skipped_hour": ("30 2 * * *", "Europe/Berlin", "2026-03-28 00:00", ["03-28 01:30", "03-29 01:30", "03-30 00:30"]),
    "skipped_onto_another": ("30 2,3 * * *", "Europe/Berlin", "2026-03-29 00:00", ["03-29 01:30", "03-30 00:30"]),
    "repeated_hour": ("30 2 * * *", "Europe/Berlin", "2026-10-24 12:00", ["10-25 00:30", "10-26 01:30"]),
    "hourly_skipped": ("30 * * * *", "America/New_York", "2026-03-08 06:00", ["03-08 06:30", "03-08 07:30"]),
    "hourly_repeated": ("30 * * * *", "CET", "2026-10-25 00:00", ["10-25 00:30", "10-25 01:30", "10-25 02:30"]),
    "zone_like_abbreviation": ("0 12 * * *", "CET", "2026-07-01 00:00", ["07-01 10:00"]),
    "skipped_midnight": ("@daily", "America/Santiago", "2026-09-05 12:00", ["09-06 04:00", "09-07 03:00"]),
    "half_hour_change": ("45 1 * * *", "Australia/Lord_Howe", "2026-04-04 00:00", ["04-04 14:45", "04-05 15:15"]),
    "steps": ("5/25,1 9-17/8 * * *", "UTC", "2026-01-01 09:10", ["01-01 09:30", "01-01 09:55", "01-01 17:01"]),
    "whole_steps": ("*/60 */24 * * *", "UTC", "2026-01-01 09:10", ["01-02 00:00", "01-03 00:00"]),
    "names": ("0  0 * FEB-mar sat-Sun", "UTC", "2026-01-01 00:00", ["02-01 00:00", "02-07 00:00", "02-08 00:00"]),
    "either_day": ("0 0 13 * 5", "UTC", "2026-01-08 00:00", ["01-09 00:00", "01-13 00:00", "01-16 00:00"]),
    "both_days": ("0 0 */10 * 7", "UTC", "2026-01-01 00:00", ["01-11 00:00", "02-01 00:00"]),
    "leap_day": ("0 0 29 2 *", "UTC", "2026-01-01 00:00", ["02-29 00:00"]),
}


def schedules(weir):
    return {item["name"]: item for item in weir.get("/v1/schedules").expect(200)["items"]}


def times_of(db, kind):
    return db.column("select at from t where kind = %s order by at", (kind,))


def gaps(times):
    return [(later - earlier).total_seconds() for earlier, later in itertools.pairwise(times)]


@pytest.fixture(scope="module")
def calendar(module_db, module_serve):
    module_db.sql(TABLE)
    sections = (
        f"[schedule {name}]\nqueue = t\ncron = {cron}\ntime_zone = {zone}\n" for name, (cron, zone, *_) in TIMES.items()
    )
    weir = module_serve(QUEUE + "".join(sections))
    eventually(lambda: all(item["next_at"] for item in schedules(weir).values()))


@pytest.mark.quick
@pytest.mark.parametrize("name", TIMES)
def test_the_times_of_a_cron_expression(calendar, module_db, name):
    *_, start, expected = TIMES[name]
    # The definition holds the expression as weir has parsed it.
    zone, *masks, either_day = module_db.value("select definition from weir.schedules where name = %s", (name,)).split()
    call = f"select {module_db.internal('next_cron_time')}(%s, %s, {', '.join(masks)}, %s)"
    at, found = f"{start}Z", []
    for _ in expected:
        at = module_db.value(call, (at, zone, either_day))
        found.append(at.astimezone(datetime.UTC).strftime("%m-%d %H:%M"))
    assert found == expected


@pytest.mark.races_only
def test_each_time_makes_one_job_whichever_processes_run(db, serve):
    db.sql(TABLE)
    config = QUEUE + '[schedule tick]\nqueue = t\nevery = 100ms\nrow = {"kind": "tick", "n": 12345678901234567890.10}'
    worker, first, second = serve(config, command="work"), serve(config), serve(config)
    eventually(lambda: db.count("weir.processes") == 3)
    all_ran = db.value("select now()")
    for process in (first, worker, None):
        enough = db.count() + 5
        eventually(lambda enough=enough: db.count() >= enough)
        if process:
            process.kill()
    listed = schedules(second)["tick"]
    assert (listed["queue"], listed["every_seconds"], listed["cron"], listed["problem"]) == ("t", 0.1, None, None)
    assert gaps([datetime.datetime.fromisoformat(listed[key]) for key in ("last_at", "next_at")]) == [0.1]
    job = second.job(listed["last_job"], wait=30)
    assert (job["name"], job["state"]) == ("tick", "done")
    second.reload(QUEUE)
    eventually(lambda: not schedules(second))
    assert second.assert_balanced(pending=0)["accepted"] == db.count()
    assert set(gaps([at for at in times_of(db, "tick") if at > all_ran])) == {0.1}
    assert db.column("select distinct n::text from t") == ["12345678901234567890.10"]


def yearly(name, missed, month=1):
    return (
        f"[schedule {name}]\nqueue = t\ncron = 0 0 1 {month} *\nmissed = {missed}\n" + f'row = {{"kind": "{name}"}}\n'
    )


@pytest.mark.quick
def test_after_an_outage_missed_times_get_one_job_or_none(db, serve):
    db.sql(TABLE)
    weir = serve(QUEUE + yearly("once", "once") + yearly("skip", "skip") + yearly("moved", "once"))
    eventually(lambda: db.count("weir.schedules") == 3)
    weir.stop()
    db.sql("update weir.schedules set handled_until = '2020-06-01Z', next_at = null")
    weir.configure(QUEUE + yearly("once", "once") + yearly("skip", "skip") + yearly("moved", "once", month=2))
    weir.start()
    eventually(lambda: db.count("weir.schedules where next_at > now()") == 3)
    weir.assert_balanced(accepted=1, written=1)
    assert db.rows("select kind, at = '2021-01-01Z' from t") == [("once", True)]
    assert [item["last_at"] for item in schedules(weir).values()] == ["2021-01-01T00:00:00.000Z", None, None]


def test_a_reload_loses_no_time_that_is_overdue(db, serve):
    db.sql(TABLE)
    weir = serve(QUEUE + '[schedule s]\nqueue = t\nevery = 100ms\nrow = {"kind": "s"}')
    eventually(lambda: times_of(db, "s"))
    weir.signal(signal.SIGSTOP)
    time.sleep(1.5)
    weir.reload()
    weir.signal(signal.SIGCONT)
    resumed = db.value("select now()")
    eventually(lambda: times_of(db, "s")[-1] > resumed)
    eventually(lambda: set(gaps(times_of(db, "s"))) == {0.1}, timeout=5)


def test_times_at_which_postgresql_was_away_count_as_missed(own_postgres, serve):
    db = own_postgres.database(TABLE)
    section = '[schedule {0}]\nqueue = t\nevery = 100ms\nmissed = {0}\nrow = {{"kind": "{0}"}}\n'
    serve(QUEUE + section.format("once") + section.format("skip"), db=db)
    eventually(lambda: times_of(db, "once") and times_of(db, "skip"))
    own_postgres.stop()
    time.sleep(1)
    own_postgres.start()
    back = db.value("select now()")
    for kind in ("once", "skip"):
        eventually(lambda kind=kind: times_of(db, kind)[-1] > back)
        steps = gaps(times_of(db, kind))
        assert min(steps) == 0.1 and max(steps) > 0.3


def test_a_schedule_says_why_it_waits_for_its_queue(db, serve):
    weir = serve(QUEUE + "[schedule tick]\nqueue = t\nevery = 100ms", ready=False)
    weir.wait_for_log("schedule tick cannot make its job")
    assert "no queue" in schedules(weir)["tick"]["problem"]
    db.sql(TABLE)
    eventually(lambda: db.count() and not schedules(weir)["tick"]["problem"])


def test_check_tries_the_row(db, serve):
    db.sql(TABLE)
    done = serve(QUEUE + '[schedule s]\nqueue = t\nevery = 1h\nrow = [{}, {"knd": 1}]', start=False).run("check")
    assert done.returncode == 1 and '[schedule s] would fail: "knd" is not a column' in done.stdout


@pytest.mark.parametrize(
    "keys, message",
    [
        ("", "either cron or every"),
        ("cron = @daily\nevery = 1s", "either cron or every"),
        ("every = 1h\ntime_zone = UTC", "time_zone needs cron"),
        ("cron = @daily\ntime_zone = +8", "tz database"),
        ("cron = 0 0 3 * * *", "line 4: cron needs five fields"),
        ("cron = @reboot", "five fields"),
        ("cron = 60 * * * *", '"60" for the minute'),
        ("cron = */0 * * * *", "for the minute"),
        ("cron = */90 * * * *", "for the minute"),
        ("cron = 0 22-2 * * *", "for the hour"),
        ("cron = 0 0 1, * *", "for the day of the month"),
        ("cron = 0 0 * * monday", "names of three letters"),
        ("cron = 0 0 30 2 *", "none of its months"),
        ("every = 1s\nrow = {kind: 1}", "JSON object"),
        ("every = 1s\nrow = [{}, 1]", "JSON object"),
        ("every = 1s\n[schedule b]\nqueue = u", "needs a section [queue u]"),
    ],
)
def test_a_mistake_is_named(tmp_path, keys, message):
    (tmp_path / "weir.ini").write_text(f"[queue t]\n[schedule a]\nqueue = t\n{keys}\n")
    done = run_weir("serve", "--config", "weir.ini", cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr
