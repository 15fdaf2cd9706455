"""The requests that the dashboard makes from a queue's columns write a row, just as they are."""

import os
import subprocess

import pytest

from harness.browser import ENTER
from harness.dashboard import inspect, visit
from harness.support import ROOT

TOKEN = "admin-0123456789abcdef"
TYPES = """bigint, numeric(2,2), float8, money, boolean, uuid, jsonb, date, timestamp, timestamptz, time, timetz,
    interval, bytea, int4range, int4multirange, pair, mood, mood[], varchar(2), inet, macaddr, point, bit(1),
    tsvector, int[]"""


@pytest.fixture(scope="module")
def weir(module_db, module_serve):
    columns = ", ".join(f"c{n} {name} not null" for n, name in enumerate(TYPES.replace(",\n", ", ").split(", ")))
    module_db.sql(
        f"""create type mood as enum ('it''s "$so"', 'sad'); create type pair as (a int, b text);
            create table t (id serial, {columns}, "o'clock `x`" text not null, note text)"""
    )
    return module_serve(f"admin_token = {TOKEN}\n[queue t]")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env={**os.environ, "WEIR_TOKEN": TOKEN}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_example_writes_a_row(weir, page, tmp_path):
    def code():
        return page.evaluate("document.querySelector('#example-code').textContent")

    visit(page, weir, "queues/t")
    page.type("#sign-in input", TOKEN + ENTER)
    page.wait_for("#example", "c25")
    page.click("#example button", "Copy")
    page.wait_for("#notices", "Copied")
    assert TOKEN not in code()
    inspect(page, "curl", thorough=False)
    run("sh", "-c", code(), cwd=tmp_path)
    weir.assert_balanced(written=1)

    page.choose("#example select", "TypeScript")
    page.wait_for("#example", "note?: string")
    inspect(page, "typescript")
    (tmp_path / "node_modules").symlink_to(ROOT / "tests/node_modules")
    (tmp_path / "send.mts").write_text(code())
    flags = "--strict --skipLibCheck --module nodenext --target es2022 --lib es2022 --types node".split()
    run("node", "node_modules/.bin/tsc", *flags, "send.mts", cwd=tmp_path)
    run("node", "send.mjs", cwd=tmp_path)
    weir.assert_balanced(written=2)

    for written, name in [(3, "JSON"), (5, "NDJSON"), (6, "CSV")]:
        page.choose("#post select", name)
        page.type("#post textarea", page.evaluate("document.querySelector('#post textarea').placeholder"))
        page.click("#post button")
        weir.assert_balanced(written=written)
