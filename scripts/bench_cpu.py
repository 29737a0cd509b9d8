"""Time the CPU back end beside the llama-bench that LLAMA_BENCH names, and beside the machine's limits.

Usage: bench_cpu.py DIRECTORY. The run files go to DIRECTORY/cpu, and are resumed if they are there.
PAIRS sets the number of pairs of processes.
"""

import csv
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from report_tables import BINARY, ROOT, format_number, publish_table
from shapes import GGML_TYPES, SHAPES, write_config, write_gguf

SMALL, TINY = "SmolLM2-135M", "width-32"


@dataclass(frozen=True)
class Workload:
    shape: str
    dtype: str
    batch: int = 1
    context: int = 1
    steps: int = 32  # 0 for a prefill

    def __str__(self) -> str:
        if not self.steps:
            return f"prefill of {self.context}"
        return f"batch {self.batch}" + (f" at context {self.context}" if self.context > 8 else "")


WORKLOADS = [
    *(
        workload
        for dtype in GGML_TYPES
        for workload in (
            Workload(SMALL, dtype),
            Workload(SMALL, dtype, 8, 8),
            Workload(SMALL, dtype, context=256, steps=0),
        )
    ),
    Workload(SMALL, "q4", 2, 8),
    Workload(SMALL, "q4", 32, 8, 8),
    Workload(SMALL, "q4", 1, 2048),
    Workload("GPT-2-sized", "q8"),
    Workload("width-672", "q4", 3, 8),
    Workload("Qwen2-0.5B", "q4", steps=16),
    Workload("Llama-3.2-1B", "q4", steps=8),
    Workload(TINY, "f16", steps=64),
    Workload(TINY, "f16", 8, 8, 64),
]


def run_command(*command: object, directory: Path = ROOT) -> str:
    return subprocess.check_output([str(word) for word in command], cwd=directory, text=True)


def measure_limits() -> dict[str, float]:
    benchmark = "go test -trimpath ./backends/cpu -run - -bench Limits -benchtime 0.3s".split()
    matches = re.findall(r"Limits/([\w/-]+?)(?:-\d+)?\s.*\s([\d.]+) G", run_command(*benchmark))
    reads = [float(rate) for name, rate in matches if name.startswith("read")]
    return {name: float(rate) for name, rate in matches} | {"read": max(reads)}


def make_baseline_command(workload: Workload, program: Path) -> list[str]:
    """Uses the baseline's fastest settings for the shape. Only ik_llama.cpp repacks at run time."""
    is_tiny = workload.shape == TINY
    is_ik = "-rtr" in run_command(program, "--help")
    flags = ["-m", "model.gguf", "-t", "1" if is_tiny else str(len(os.sched_getaffinity(0)))]
    if workload.batch == 1 and (workload.context == 1 or not workload.steps):
        test = (
            ["-p", "0", "-n", str(workload.steps)]
            if workload.steps
            else ["-p", str(workload.context), "-n", "0"]
        )
        if is_ik:
            flags += ["-rtr", "1"]
        if is_tiny:
            flags += ["-fa", "0"]
        return [str(program), *flags, *test, "-r", "{calls}", "-o", "json"]
    flags += ["-c", "4096"]
    if is_ik:
        flags += ["-rtr"]
    if is_tiny:
        flags += ["-fa", "off"]
    test = [
        "-npp",
        str(workload.context),
        "-ntg",
        str(workload.steps),
        "-npl",
        f"{workload.batch},{workload.batch}",
    ]
    batched = str(program.with_name("llama-batched-bench"))
    return ["sh", "-c", '"$0" "$@" 2>&1', batched, *flags, *test]  # it prints its table as a log


def measure_workload(workload: Workload, program: Path, models: Path, runs: Path) -> list[str]:
    flags = f"--dtype {workload.dtype} --batch {workload.batch} --context {workload.context}"
    flags += f" --new-tokens {workload.steps + 1}"
    flags += f" --no-weights --device cpu --warmups 1 --calls 2 --pairs {os.environ.get('PAIRS', 6)}"
    arms = ["--model", workload.shape, "--baseline", shlex.join(make_baseline_command(workload, program))]
    run_command(BINARY, "bench", "paired", *arms, *flags.split(), "--out", runs, directory=models)
    [comparison] = json.loads(run_command(BINARY, "compare", runs, "--json"))
    tokens = workload.batch * (workload.steps or workload.context)
    baseline_rate = tokens / comparison["baseline_s"]
    candidate_rate = tokens / comparison["candidate_s"]
    ratio = "{:.2f} ({:.2f} to {:.2f})".format(comparison["ratio"], *comparison["interval95"])
    return [
        workload.shape,
        workload.dtype,
        str(workload),
        format_number(baseline_rate),
        format_number(candidate_rate),
        ratio,
    ]


def save_plot(runs: dict[Workload, Path], table: Path) -> None:
    with table.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["case", "arm", "pair", "seconds"])
        for workload, path in runs.items():
            for process in map(json.loads, path.read_text().splitlines()[1:]):
                time_key = "decode_seconds" if workload.steps else "prefill_seconds"
                case = f"{workload.shape} {workload.dtype}, {workload}"
                writer.writerows(
                    [case, process["arm"], process["pair"], c[time_key]] for c in process["calls"]
                )
    title = "--title=decodelab against llama-bench, on the same cores"
    run_command(BINARY, "plot", "forest", table, title, "--out", ROOT / "docs/images/cpu.png")


def main() -> None:
    print(measure_limits())
    if "LLAMA_BENCH" not in os.environ:
        print("Set LLAMA_BENCH to the path of a llama-bench to compare with.")
        return
    program = Path(os.environ["LLAMA_BENCH"]).resolve()
    directory = Path(sys.argv[1]).resolve() / "cpu"
    directory.mkdir(parents=True, exist_ok=True)
    runs = {
        workload: directory / f"{workload.shape} {workload.dtype} {workload}.jsonl".replace(" ", "-")
        for workload in WORKLOADS
    }
    rows = []
    for (shape, dtype), workloads in groupby(
        WORKLOADS, key=lambda workload: (workload.shape, workload.dtype)
    ):
        with tempfile.TemporaryDirectory() as models:
            write_config(SHAPES[shape], Path(models, shape))
            write_gguf(SHAPES[shape], dtype, Path(models, "model.gguf"))
            for workload in workloads:
                rows.append(measure_workload(workload, program, Path(models), runs[workload]))
                print(*rows[-1], sep=", ", flush=True)
    publish_table("cpu", ["Shape", "Format", "Workload", "Baseline", "decodelab", "Ratio"], rows)
    save_plot(runs, directory / "all.csv")


if __name__ == "__main__":
    main()
