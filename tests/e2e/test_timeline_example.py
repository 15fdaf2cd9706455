"""The worked example of docs/functions.md, run as it is written."""

import json
import re
import subprocess

from harness import ROOT, eventually


def test_posts_reach_timelines_and_a_callback_reports_the_end(db, serve):
    db.sql((ROOT / "sql/examples/timeline.sql").read_text())
    weir = serve((ROOT / "sql/examples/timeline.ini").read_text())
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/functions.md").read_text(), re.DOTALL)
    (script,) = [block for block in blocks if "/v1/groups" in block]
    script = script.replace("localhost:8080", weir.url)
    printed = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, check=True).stdout
    group = json.loads(printed.strip().splitlines()[-1])
    assert group["at_end"] and sorted(group["output"]) == ["timelines reached: 1", "timelines reached: 2"]
    timelines = db.rows("select t.uid, content from timeline t join posts p on p.id = post order by 1, 2")
    assert timelines == [(2, "good morning"), (3, "good morning"), (3, "good night")]
    assert eventually(lambda: db.column("select status from imports")) == ["done"]
