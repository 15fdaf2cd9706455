"""Deals out the faults under load. The seed fixes their order and length, but not where threads are when they hit."""

import collections
import dataclasses
import random
import time

from harness import eventually

from .changes import ChangeLoad
from .faults import FAULTS, FREEZES, HARMLESS_TO_SCHEDULES, await_writes, kill_one, may_repeat_requests
from .load import Load

IN_TRANSIT_SECONDS = 0.5  # the endpoint may read a request this long after its sender has died


@dataclasses.dataclass
class Plan:
    seed: int
    faults: int
    rows: int
    seconds: float
    longest_outage: float
    kinds: tuple = ()  # names; all that the store has if empty
    pause: float = 0.03  # the least time between two small jobs of a client


def deal(kinds, chance):
    """Every kind comes once before any comes again."""
    while True:
        yield from chance.sample(kinds, len(kinds))


def outage(fault, plan, chance):
    """In seconds. Most are short, but some freezes must outlast weir's timeouts."""
    if fault in FREEZES and chance.random() < 0.25:
        return plan.longest_outage
    return min(plan.longest_outage, chance.expovariate(4))


def strike(stage, plan, say=print):
    """Returns the jobs that were posted, and how many faults of each kind struck, less the kills within them."""
    chance = random.Random(f"{plan.seed} {stage.store}")
    kinds = [fault for fault in FAULTS[stage.store] if not plan.kinds or fault.__name__ in plan.kinds]
    assert kinds, f"the {stage.store} store has none of these faults"
    struck = collections.Counter()
    deadline = time.monotonic() + plan.seconds
    with (
        Load(stage.balancer, stage.queues, plan) as load,
        Load(stage.balancer, ["url"], plan) as trickle,
        ChangeLoad(stage.balancer, plan) as changes,
    ):
        stage.load, stage.url_jobs, stage.change_jobs = load, trickle.jobs, changes.jobs

        def await_rows(rows):
            eventually(lambda: load.acknowledged >= rows, "posts are accepted", timeout=120, interval=0.005)

        for fault in deal(kinds, chance):
            if struck.total() >= plan.faults or time.monotonic() > deadline:
                break
            if chance.random() < 0.7:  # or else it strikes while weir is still getting over the last
                await_writes(stage)
            load.goal = plan.rows * (struck.total() + 1) // plan.faults
            await_rows(load.acknowledged + (load.goal - load.acknowledged) * chance.uniform(0.2, 0.9))
            seconds, also_kill = outage(fault, plan, chance), chance.random() < 0.25
            say(f"{fault.__name__} for {seconds:.2f} s{', and a kill' if also_kill else ''}")
            start, wall_start = time.monotonic(), time.time()
            with fault(stage, chance):
                time.sleep(seconds)
                if also_kill:
                    kill_one(stage, chance)
            if also_kill or may_repeat_requests(stage, fault):
                stage.interruptions.append((start, time.monotonic() + IN_TRANSIT_SECONDS))
            if also_kill or fault not in HARMLESS_TO_SCHEDULES:
                stage.outages.append((wall_start, time.time()))
            struck[fault.__name__] += 1
        load.goal = plan.rows * struck.total() // plan.faults
        await_rows(load.goal)
        eventually(lambda: len(trickle.undelayed) > 3, "the URL queue has jobs")
        await_writes(stage)
    return load.jobs, struck
