"""The journal store, through the real binary."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually, run_weir

TABLE = "create table t (n int, note text)"


def numbers(db):
    return db.column("select n from t order by n")


def segments(weir):
    return sorted(path for path in weir.data_dir.glob("queues/t/*/*.v1") if path.stat().st_size)


def disk_used(weir):
    try:
        return sum(path.stat().st_size for path in segments(weir))
    except FileNotFoundError:
        return disk_used(weir)


def snapshot(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.quick
def test_a_data_directory_restored_from_an_older_copy_repeats_nothing_and_hides_nothing(db, serve, tmp_path):
    db.sql(TABLE)
    weir = serve()
    weir.post({"n": 1}, wait=30).expect(201)
    weir.pause()
    weir.post({"n": 2}).expect(202)
    shutil.copytree(weir.data_dir, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    weir.resume()
    weir.post({"n": 3}, wait=30).expect(201)
    weir.stop()

    shutil.rmtree(weir.data_dir)
    shutil.copytree(tmp_path / "copy", weir.data_dir)
    weir.start().post({"n": 4}, wait=30).expect(201)
    assert numbers(db) == [1, 2, 3, 4]
    weir.assert_balanced(accepted=4, written=4)


@pytest.mark.quick
@pytest.mark.no_schema
def test_capacity_holds_across_a_kill_while_postgresql_is_down(db, serve, proxy):
    db.sql(TABLE)
    way = proxy(db.port)
    weir = serve("[queue t]\ncapacity = 64KiB", db=db.through(way))
    way.refuse()
    statuses = [weir.post({"n": n, "note": "x" * 6000}).status for n in range(12)]
    assert statuses == [202] * 10 + [503] * 2

    weir.restart(kill=True, ready=False)
    refusal = weir.post({"n": 99, "note": "x" * 6000}).expect(503)
    assert refusal["code"] == "full" and refusal.headers["Retry-After"]
    weir.get("/readyz").expect(503)
    weir.post({"n": 99, "note": "x" * 70000}).expect(413)

    way.restore()
    weir.wait_ready()
    weir.drain()
    assert numbers(db) == list(range(10))


def test_drained_jobs_are_kept_for_retain_and_then_their_space_is_given_back(db, serve):
    db.sql(TABLE)
    weir = serve("retain = 1h\n[queue t]\ncapacity = 1MiB")
    for n in range(5):
        weir.post({"n": n, "note": "x" * 100_000}, wait=30).expect(201)
    weir.assert_balanced(written=5)
    assert disk_used(weir) > 500_000
    weir.reload("retain = 100ms\n[queue t]\ncapacity = 1MiB")
    eventually(lambda: disk_used(weir) == 0, "the segments are gone")
    weir.post({"n": 5}, wait=30).expect(201)


def test_a_written_row_leaves_the_disk_after_retain_while_posts_go_on(db, serve):
    db.sql(TABLE)
    weir = serve("retain = 1s\n[queue t]")

    def is_on_disk():
        weir.post({"note": "later"}).expect(202)
        return subprocess.run(["grep", "-rqs", "erase-this", weir.data_dir]).returncode == 0

    weir.post({"note": "erase-this"}).expect(202)
    assert is_on_disk()
    eventually(lambda: not is_on_disk(), "the row is erased", interval=0.1)


@pytest.mark.races_only
def test_many_queues_share_a_few_threads_and_little_space(db, serve):
    db.sql(TABLE)
    weir = serve("".join(f"[queue q{n}]\ntable = t\n" for n in range(100)))
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda n: weir.post({"n": n}, queue=f"q{n % 100}").expect(202), range(200)))
    assert len(os.listdir(f"/proc/{weir.pid}/task")) <= 64
    assert sum(path.stat().st_size for path in weir.data_dir.glob("queues/*/*/*.v1")) < 100 * 32_000
    weir.restart(kill=True)
    eventually(lambda: numbers(db) == list(range(200)))


def test_jobs_that_only_the_write_ahead_log_has_are_dumped_and_written(db, serve):
    db.sql(TABLE)
    queues = [f"q{n}" for n in range(8)]
    weir = serve("".join(f"[queue {queue}]\ntable = t\n" for queue in queues))
    for queue in queues:
        weir.pause(queue)
    ids = []

    def post(n):
        return weir.post({"n": n, "note": f"<{n}>"}, queue=queues[n % 8]).expect(202)["id"]

    def logged_notes():
        ids.extend(pool.map(post, range(len(ids), len(ids) + 64)))
        return {note for path in weir.data_dir.glob("wal/*") for note in re.findall(rb'"<\d+>"', path.read_bytes())}

    with ThreadPoolExecutor(16) as pool:
        notes = eventually(logged_notes, "some queues have shared a sync")
    assert f"intact jobs: {len(ids)}, faults: 0" in weir.run("journal", "verify").stdout
    weir.kill()
    for path in weir.data_dir.glob("queues/*/*/*.v1"):  # as a power cut may leave them
        path.write_bytes(re.sub(rb'"<\d+>"', lambda m: bytes(len(m[0])) if m[0] in notes else m[0], path.read_bytes()))

    before = snapshot(weir.data_dir)
    assert f"intact jobs: {len(ids)}, faults: 0" in weir.run("journal", "verify").stdout
    assert {json.loads(line)["id"] for line in weir.run("journal", "dump").stdout.splitlines()} == set(ids)
    assert snapshot(weir.data_dir) == before
    weir.start()
    for queue in queues:
        weir.resume(queue)
    eventually(lambda: numbers(db) == list(range(len(ids))))
    assert not list(weir.data_dir.glob("wal/*"))


@pytest.mark.parametrize("fault, cause", [("full", "No space left"), ("broken", "Input/output error")])
def test_a_failing_disk_gives_503_and_weir_recovers_by_itself(db, serve, on_faulty_disk, tmp_path, fault, cause):
    db.sql(TABLE)
    weir = serve(env=on_faulty_disk)
    weir.post({"n": 1}).expect(202)
    (tmp_path / fault).touch()
    for n in range(2, 6):
        assert cause in weir.post({"n": n}).expect(503)["detail"]
    weir.get("/readyz").expect(503)

    (tmp_path / fault).unlink()
    weir.wait_ready()
    weir.post({"n": 6}).expect(202)
    weir.restart(kill=True).drain()
    assert numbers(db) == [1, 6]
    weir.assert_balanced(accepted=2, written=2)


@pytest.mark.races
def test_weir_answers_while_a_sync_hangs_but_acknowledges_nothing(db, serve, on_faulty_disk, tmp_path):
    db.sql(TABLE)
    weir = serve("http_threads = 1\n[queue t]\n[queue m]\ntable = t\nstore = memory", env=on_faulty_disk)
    weir.post({"n": 1}, wait=30).expect(201)
    (tmp_path / "hanging").touch()
    with ThreadPoolExecutor() as pool:
        try:
            held = pool.submit(weir.post, {"n": 2, "note": "unsynced"})
            eventually(lambda: b"unsynced" in segments(weir)[-1].read_bytes(), "the job is written but not synced")
            weir.get("/healthz").expect(200)
            weir.post({"n": 3}, queue="m").expect(202)
            eventually(lambda: numbers(db) == [1, 3], "only the other queue's row is written")
            assert not held.done()
        finally:
            (tmp_path / "hanging").unlink()
        held.result().expect(202)
    weir.drain()
    assert numbers(db) == [1, 2, 3]


def test_damage_in_the_middle_is_reported_and_the_intact_jobs_are_written(db, serve):
    db.sql(TABLE)
    weir = serve()
    weir.pause()
    ids = [weir.post([{"n": n, "note": f"job {n}"}] * 2).expect(202)["id"] for n in range(5)]
    weir.kill()
    assert weir.run("journal", "verify").stdout.splitlines()[-2:] == [
        "queue t: 5 jobs with 10 rows kept, 10 rows not known to be written",
        "intact jobs: 5, faults: 0",
    ]
    [segment] = segments(weir)
    segment.write_bytes(segment.read_bytes().replace(b"job 2", b"rot 2", 1))

    before = snapshot(weir.data_dir)
    verified, dumped = weir.run("journal", "verify"), run_weir("journal", "dump", weir.data_dir)
    assert verified.returncode == dumped.returncode == 1 and snapshot(weir.data_dir) == before
    assert "jobs 2 to 2 (2 rows) are damaged" in verified.stdout and "start weir" in verified.stdout
    jobs = [json.loads(line) for line in dumped.stdout.splitlines()]
    assert [job["id"] for job in jobs] == ids[:2] + ids[3:]
    assert json.loads(jobs[-1]["body"]) == [{"n": 4, "note": "job 4"}] * 2

    weir.start().resume()
    weir.assert_balanced(accepted=10, written=8, failed=2)
    assert numbers(db) == [0, 0, 1, 1, 3, 3, 4, 4]
    [kept] = (weir.data_dir / "damaged").iterdir()
    assert b"rot 2" in kept.read_bytes() and str(kept) in weir.failed()[0]["detail"] and str(kept) in weir.log
    assert weir.job(ids[2])["state"] == "failed"


def test_dump_can_leave_out_what_is_written(db, serve):
    db.sql(TABLE)
    weir = serve()
    weir.post({"n": 1}, wait=30).expect(201)
    weir.pause()
    weir.post("n\n2\n", content_type="text/csv", name='a "label"').expect(202)
    weir.stop()
    [job] = map(json.loads, weir.run("journal", "dump", "--pending", "--queue", "t").stdout.splitlines())
    assert (job["body"], job["options"]["format"], job["options"]["name"]) == ("n\n2\n", "csv", 'a "label"')
    assert "no journal of a queue named u" in weir.run("journal", "dump", "--queue", "u").stderr
    assert "cannot be read as a data directory" in run_weir("journal", "verify", weir.home).stderr


def test_a_second_process_is_kept_out_of_a_data_directory(db, serve):
    db.sql(TABLE)
    weir = serve()
    second = weir.run("serve", "--listen", "127.0.0.1:0")
    assert second.returncode == 1 and f"in use by another weir (process {weir.pid})" in second.stderr


def test_a_journal_lies_in_memory_only_if_its_directory_was_named(db, serve):
    db.sql(TABLE)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        arguments = ["--table", "t", "--database", db.url, "--listen", "127.0.0.1:0"]
        for command in ("check", "serve"):
            done = run_weir(command, *arguments, cwd=memory)
            assert done.returncode == 2 and "data_dir = ./weir-data" in done.stdout + done.stderr
        assert run_weir("check", *arguments, "--data-dir", "./weir-data", cwd=memory).returncode == 0
        weir = serve(f"data_dir = {memory}/weir-data\n[queue t]")
        weir.post({"n": 1}, wait=30).expect(201)
        weir.stop()
