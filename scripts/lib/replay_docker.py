"""Does what Docker would with docker/Dockerfile and docker/compose.yaml, in the directory given.

It knows only the instructions that the Dockerfile uses, and stops at any other.
"""

import dataclasses
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import yaml

LIB = Path(__file__).resolve().parent
PROJECT = LIB.parents[1]


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


@dataclasses.dataclass
class Stage:
    root: Path
    directory: str = "/"
    user: str = "0:0"
    environment: dict[str, str] = dataclasses.field(default_factory=dict)
    declared: dict[str, str] = dataclasses.field(default_factory=dict)  # what matters only once it runs

    def path(self, name: str) -> Path:
        return self.root / Path(self.directory, name).relative_to("/")

    def command(self, *words: str) -> list[str]:
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        return [str(LIB / "in-root"), str(self.root), self.user, *variables, "env", "-C", self.directory, *words]


def instructions(dockerfile: Path) -> list[tuple[str, str]]:
    text = re.sub(r"(?m)^\s*#.*\n", "", dockerfile.read_text()).replace("\\\n", "")
    return re.findall(r"(?m)^(\S+)\s+(.*)$", text)


def begin_stage(work: Path, argument: str) -> tuple[str, Stage]:
    match = re.fullmatch(r"debian:([a-z]+)-slim(?: AS (\w+))?", argument)
    if not match:
        sys.exit(f"only Debian's images can be replayed, not {argument}")
    base, name = work / match[1], match[2] or "image"
    if not base.exists():
        run(LIB / "fresh-root", match[1], base)
    run("cp", "-a", base, work / name)
    return name, Stage(work / name)


def copy(stage: Stage, stages: dict[str, Stage], words: list[str]) -> None:
    origin = stages[words.pop(0).removeprefix("--from=")].root if words[0].startswith("--from=") else PROJECT
    *sources, target = words
    for source in sources:
        run("cp", "-r", origin / source.lstrip("/"), stage.path(target))


def build(work: Path) -> Stage:
    stages: dict[str, Stage] = {}
    for keyword, argument in instructions(PROJECT / "docker/Dockerfile"):
        print(f"\n== {keyword} {' '.join(argument.split())}", flush=True)
        if keyword == "FROM":
            name, stage = begin_stage(work, argument)
            stages[name] = stage
        elif keyword == "RUN":
            subprocess.run(stage.command("sh", "-c", argument), stdin=subprocess.DEVNULL, check=True)
        elif keyword == "COPY":
            copy(stage, stages, shlex.split(argument))
        elif keyword == "WORKDIR":
            stage.directory = argument
            stage.path(".").mkdir(parents=True, exist_ok=True)
        elif keyword == "ENV":
            stage.environment |= dict(pair.split("=", 1) for pair in shlex.split(argument))
        elif keyword == "USER":
            stage.user = argument
        elif keyword in ("CMD", "ENTRYPOINT", "EXPOSE", "HEALTHCHECK", "VOLUME"):
            stage.declared[keyword] = argument
        else:
            sys.exit(f"{keyword} cannot be replayed")
    return stage


def compose_up(image: Stage) -> None:
    config = subprocess.check_output(["docker-compose", "-f", PROJECT / "docker/compose.yaml", "config"])
    services = yaml.safe_load(config)["services"]
    image.environment.update(services["weir"]["environment"])
    image.path("/etc/hosts").write_text(f"127.0.0.1 localhost {' '.join(services)}\n")
    for volume in services["weir"]["volumes"]:
        source, target, _ = volume.split(":")
        if source.startswith("/"):
            run("install", "-D", "-m", "644", source, image.path(target))
    probe = shlex.join(image.command("sh", "-c", image.declared["HEALTHCHECK"].partition("CMD")[2]))
    words = json.loads(image.declared["ENTRYPOINT"]) + json.loads(image.declared["CMD"])
    print(f"\n== Running {shlex.join(words)} as {image.user}", flush=True)
    run("env", f"PROBE={probe}", LIB / "main-job", *image.command(*words))


compose_up(build(Path(sys.argv[1])))
