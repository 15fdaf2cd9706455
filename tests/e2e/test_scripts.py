"""The scripts that a newcomer runs first, the test runner, and the check of the modules' levels."""

import os
import re
import shutil
import subprocess

import pytest

from harness import BINARY, ROOT

pytestmark = pytest.mark.no_schema


def demo(*flags, **variables):
    environment = {**os.environ, "WEIR": BINARY, "DATABASE_URL": "", **variables}
    done = subprocess.run([ROOT / "scripts/demo", "--once", *flags], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.plain
def test_the_demo_shows_its_messages_and_the_connections_used():
    messages, connections = re.search(r"(\d+) \| +\d+ \| +(\d+)\n\(1 row", demo()).groups()
    assert int(messages) == 5000 and 1 <= int(connections) <= 8


@pytest.mark.plain
def test_the_cluster_demo_writes_to_the_database_given(db):
    demo("--cluster", DATABASE_URL=db.url)
    assert db.rows("select count(*), count(distinct uid) from weibo") == [(5000, 5000)]
    assert db.column("select distinct store from weir.lanes where queue = 'weibo' and id > 0") == ["redis"]


@pytest.mark.parametrize(
    "header, complaint",
    [
        ("util/a.h", ""),
        ("pg/a.h", ""),
        ("job/a.h", "not on a lower level"),
        ("http/a.h", "not on a lower level"),
        ("../util/a.h", "private to util"),
    ],
)
def test_includes_may_point_only_downwards(tmp_path, header, complaint):
    for directory in ("include/util", "include/pg", "include/job", "include/http", "src/util", "src/pg"):
        (tmp_path / directory).mkdir(parents=True)
        (tmp_path / directory / "a.h").touch()
    (tmp_path / "src/pg/a.c").write_text(f'#include "{header}"\n')
    done = subprocess.run([ROOT / "scripts/check-levels", tmp_path], capture_output=True, text=True)
    assert done.returncode == bool(complaint) and complaint in done.stderr


@pytest.mark.parametrize(
    "line, is_circle",
    [("first();", True), ("run(&TABLE);", True), ('say("first()"); /* first() */ a->first();', False)],
)
def test_files_of_a_module_that_use_each_other_are_found(tmp_path, line, is_circle):
    (tmp_path / "src/pg/inner").mkdir(parents=True)
    (tmp_path / "src/pg/a.c").write_text("const int TABLE[] = {1};\nPg *first(void)\n{\n    second(1, 2);\n}\n")
    (tmp_path / "src/pg/inner/b.c").write_text(f"void second(int a,\n            int b)\n{{\n    {line}\n}}\n")
    done = subprocess.run([ROOT / "scripts/check-levels", tmp_path], capture_output=True, text=True)
    assert (done.returncode, "a.c uses second of inner/b.c" in done.stderr) == (is_circle, is_circle)


def run_stages(tree, stages, failing):
    """Runs scripts/test in an empty project, where each tool succeeds unless its command line has `failing`."""
    for directory in ".ci", "docker", "include", "sql", "src", "tests/e2e", "scripts/lib", "build-asan", "bin":
        (tree / directory).mkdir(parents=True)
    (tree / "src/plain.c").touch()
    (tree / "src/variadic.c").write_text("va_list")
    shutil.copy(ROOT / "scripts/test", tree / "scripts")
    nothing_to_set_up = "".join(
        f"{name}() {{ :; }}\n" for name in ("install_packages", "install_node_modules", "build")
    )
    (tree / "scripts/lib/setup.sh").write_text((ROOT / "scripts/lib/setup.sh").read_text() + nothing_to_set_up)
    for name in "python", "meson", "clang-tidy":
        (tree / "bin" / name).write_text(f'#!/bin/bash\n[[ "$0 $*" != *"{failing}"* ]]\n')
        (tree / "bin" / name).chmod(0o755)
    environment = {**os.environ, "PATH": f"{tree}/bin:{os.environ['PATH']}", "PYTHON": "python"}
    return subprocess.run([tree / "scripts/test", *stages], env=environment, capture_output=True, text=True)


def test_the_run_fails_with_whichever_stage_fails(tmp_path_factory):
    signs = dict(unit="meson test", races="-m races", plain="-m plain", tidy="clang-tidy", e2e="-m not plain")
    assert run_stages(tmp_path_factory.mktemp("tree"), signs, "no such words").returncode == 0
    for stage, sign in signs.items():
        done = run_stages(tmp_path_factory.mktemp("tree"), signs, sign)
        assert done.returncode == 1 and done.stderr.endswith(f"these stages failed: {stage}\n"), done.stderr
