"""Create, check and repair, by each tool in turn, on a moto that is emptied for each round."""

import re
import resource
import statistics
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from tests.local_cloud.cloud import DIRECT, Client, plain_moto

from .tools import TOOLS

FLOOR = "bare reads"
# drover's check and the bare reads are so short that a single one says more about the machine's noise.
CHECKS_PER_ROUND = 10
READS = [
    ("ec2", {"Action": "DescribeLaunchTemplates", "MaxResults": "200"}),
    ("ec2", {"Action": "DescribeLaunchTemplateVersions", "LaunchTemplateVersion.1": "$Latest", "MaxResults": "200"}),
    ("autoscaling", {"Action": "DescribeAutoScalingGroups", "MaxRecords": "100"}),
]


class Case(NamedTuple):
    fleets: int
    job: str
    tool: str


class Cost(NamedTuple):
    wall: float
    cpu: float
    mebibytes: float
    calls: float


class Bench:
    def __init__(self, moto: Client, log: Path) -> None:
        self.moto, self.log = moto, log
        self.samples: dict[Case, list[Cost]] = defaultdict(list)

    def round(self, tool: str, fleets: int, folder: Path) -> None:
        DIRECT.open(f"{self.moto.url}/moto-api/reset", b"").close()
        # moto's first calls after a reset load its images.
        self.moto.aws("ec2").describe_subnets()
        commands, scaling = TOOLS[tool](folder, fleets, self.moto), self.moto.aws("autoscaling")
        if commands.prepare:
            self.run(commands.prepare, folder)

        def measure(job: str, command: list[Any]) -> None:
            self.samples[Case(fleets, job, tool)].append(self.run(command, folder))
            sizes = scaling.get_paginator("describe_auto_scaling_groups").paginate()
            if list(sizes.search("AutoScalingGroups[].MaxSize")) != [4] * fleets:
                raise RuntimeError(f"after {job}, {tool}'s groups aren't as declared")

        measure("Create", commands.apply)
        if tool == "drover":
            for _ in range(CHECKS_PER_ROUND):
                measure("Check", commands.check)
                self.samples[Case(fleets, "Check", FLOOR)].append(self.bare_reads())
        else:
            measure("Check", commands.check)
        scaling.update_auto_scaling_group(AutoScalingGroupName="fleet-0", MaxSize=2)
        measure("Repair", commands.apply)

    def calls(self) -> int:
        return self.log.read_text().count(" HTTP/1.1")

    def run(self, command: list[Any], folder: Path) -> Cost:
        """GNU time gives the peak, since a child of this process would begin with this process's."""
        timed = ["time", "--format=%M", "--output=peak", *map(str, command)]
        env = self.moto.env | {"CHECKPOINT_DISABLE": "1"}
        calls, cpu, began = self.calls(), cpu_of_children(), time.perf_counter()
        result = subprocess.run(timed, cwd=folder, env=env, capture_output=True, text=True, check=False)
        wall, cpu = time.perf_counter() - began, cpu_of_children() - cpu
        if result.returncode:
            raise RuntimeError(f"{command} failed:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")
        return Cost(wall, cpu, int((folder / "peak").read_text()) / 1024, self.calls() - calls)

    def bare_reads(self) -> Cost:
        """The least that a check must ask: one listing after another, unsigned and unparsed."""
        calls, began = self.calls(), time.perf_counter()
        for service, request in READS:
            headers = {"Authorization": f"AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/{service}/aws4_request"}
            token: list[str] | None = None
            while token != []:
                body = urllib.parse.urlencode(request | ({"NextToken": token[0]} if token else {})).encode()
                with DIRECT.open(urllib.request.Request(self.moto.url, body, headers)) as answer:
                    token = re.findall("<[nN]extToken>([^<]+)", answer.read().decode())
        return Cost(time.perf_counter() - began, 0, 0, self.calls() - calls)


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare(sizes: dict[str, list[int]], rounds: int) -> dict[Case, Cost]:
    """The medians, for each tool at each of its sizes."""
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "moto.log")
        with plain_moto("tests.local_cloud.moto_paging", log) as moto:
            bench = Bench(moto, log)
            for _ in range(rounds):
                for tool, fleets in ((tool, fleets) for tool, counts in sizes.items() for fleets in counts):
                    bench.round(tool, fleets, Path(tempfile.mkdtemp(dir=scratch)))
    return {case: Cost(*map(statistics.median, zip(*costs, strict=True))) for case, costs in bench.samples.items()}
