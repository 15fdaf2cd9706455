"""A short run of what scripts/chaos does at length."""

import pytest

from chaos import Plan, Stage, check, strike
from chaos.changes import ChangeJob, check_changes
from chaos.checker import check_rows
from chaos.deliveries import check_deliveries
from chaos.load import Job
from chaos.ticks import check_ticks


@pytest.mark.parametrize(
    "store, kinds",
    [
        (
            "journal",
            ("kill", "postgres_crash", "lost_commit_reply", "full_disk", "migration", "clean_stop", "hand_over"),
        ),
        ("redis", ("kill", "redis_restart", "lost_commit_reply", "lost_redis_reply", "lost_exchange_reply")),
        ("postgres", ("kill", "postgres_crash", "lost_append_reply")),
        ("replicas", ("kill", "scale_in", "rolling_deployment")),
    ],
    ids=["journal", "redis", "postgres", "replicas"],
)
def test_a_handful_of_faults_breaks_no_promise(tmp_path, store, kinds):
    with Stage(tmp_path, store) as stage:
        plan = Plan(1, len(kinds), 20_000, seconds=120, longest_outage=0.2, kinds=kinds, pause=0.15)
        jobs, struck = strike(stage, plan)
        assert set(struck) == set(kinds)
        findings = check(stage, jobs)
        print(stage.logs)
        assert not findings, "; ".join(findings)


def test_the_checker_finds_each_kind_of_damage(tmp_path):
    with Stage(tmp_path, "journal") as stage:
        jobs, _ = strike(stage, Plan(1, 1, 3000, seconds=120, longest_outage=0, kinds=("reload",)))
        assert check(stage, jobs) == []
        first = "arrival = (select min(arrival) from {})".format
        stage.db.sql(
            f"""
            delete from unordered where {first("unordered")};
            insert into unordered (job, n, note, amount) select job, n, note, amount from unordered limit 1;
            update ordered set arrival = default where {first("ordered")};
            update ordered set amount = amount * 1.0 where {first("ordered")};
            insert into ordered (job, n, note, amount) values (-1, 6, 'plain -1', -1.6)"""
        )
        refused = Job(-1, "ordered", 0, rows=6, has_bad_row=False, answer="refused")
        assert [finding.split(",")[0] for finding in check_rows(stage, [*jobs, refused])] == [
            "unordered: rows are lost",
            "unordered: rows are repeated",
            "ordered: refused rows are written",
            "ordered: rows are changed",
            "ordered: rows are lost",
            "ordered: rows are reordered",
        ]

        deliveries = stage.endpoint.deliveries()
        lost, repeated, changed = [(job.number, 1) for job in stage.url_jobs if job.answer == "acknowledged"][:3]
        del deliveries[lost]
        deliveries[repeated].append(deliveries[repeated][-1]._replace(id="another"))
        deliveries[changed][0] = deliveries[changed][0]._replace(is_intact=False)
        stage.interruptions.clear()
        *findings, counts = check_deliveries(stage, stage.url_jobs, deliveries)
        assert "the counts say" in counts and [finding.split(",")[0] for finding in findings] == [
            "url: rows are changed",
            "url: rows are lost",
            "url: rows are repeated with another webhook-id",
            "url: rows are repeated without a fault",
        ]

        extra = ChangeJob([{"client": 9, "key": 1, "total": 1}], returned=[{"total": 2}])
        *findings, counts = check_changes(stage, [*stage.change_jobs, extra])
        assert "the counts say" in counts and [finding.split(",")[0] for finding in findings] == [
            "changes: totals differ from the model",
            "changes: wrong values came back",
        ]


def test_the_checker_finds_each_fault_of_a_schedule():
    assert check_ticks([0, 250, 500, 5000, 5250], [(0.6, 2)]) == []
    assert [finding.split(",")[0] for finding in check_ticks([0, 250, 250, 300, 5000], [(6, 7)])] == [
        "ticks: jobs are made at other times",
        "ticks: times are missed without an outage",
        "ticks: times have two jobs",
    ]
