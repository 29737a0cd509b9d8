"""Time frames, comparisons and plots beside pandas, NumPy and matplotlib.

Usage: bench_analysis.py DIRECTORY. Python and Go runs are interleaved.
The Go side of each case is in analysis/speed_test.go.
"""

import io
import itertools
import json
import re
import shutil
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from report_tables import ROOT, format_number, publish_table

PROFILES, CALLS, ROUNDS = 1000, 3, 3
random = np.random.default_rng(1)
Case = tuple[str, str, Callable[[], object]]  # Go benchmark name, table title, Python workload


def make_frame_cases(directory: Path, rows: int) -> Iterator[Case]:
    models = [f"model-{i}" for i in random.integers(0, rows // 100, rows)]
    table = pd.DataFrame({"id": random.permutation(rows), "model": models, "seconds": random.random(rows)})
    other = pd.DataFrame({"id": random.permutation(rows), "score": random.random(rows)})
    table.to_csv(directory / f"table{rows}", index=False)
    other.to_csv(directory / f"other{rows}", index=False)
    keys, directions = ["model", "seconds", "id"], [True, False, True]
    yield f"read/{rows}", f"Read a CSV, {rows:,} rows", lambda: pd.read_csv(directory / f"table{rows}")
    yield f"join/{rows}", f"Join, {rows:,}", lambda: table.merge(other, on="id")
    yield f"median/{rows}", f"Group median, {rows:,}", lambda: table.groupby("model")["seconds"].median()
    yield f"sort/{rows}", f"Sort on 3 keys, {rows:,}", lambda: table.sort_values(keys, ascending=directions)
    if rows == 1_000_000:
        yield f"sortfloat/{rows}", f"Sort on a float, {rows:,}", lambda: table.sort_values("seconds")
        yield f"mean/{rows}", f"Group mean, {rows:,}", lambda: table.groupby("model")["seconds"].mean()
        yield f"eval/{rows}", f"Eval, {rows:,}", lambda: table.eval("rate = id / seconds * 1000 + 1")
        yield f"query/{rows}", f"Query, {rows:,}", lambda: table.query("seconds > 0.5 and id < 250000")
        substring = "model.str.contains('1', regex=False) and seconds > 0.5"
        yield f"contains/{rows}", f"Query with contains, {rows:,}", lambda: table.query(substring)
        yield "scatter/100000", "Scatter of 100,000 points", partial(draw_scatter, table[:100_000])


def draw_scatter(table: pd.DataFrame) -> None:
    figure = Figure(dpi=200)
    figure.subplots().scatter(table["id"], table["seconds"], s=9, alpha=0.5, linewidths=0)
    figure.savefig(io.BytesIO(), format="png")


def bootstrap(seconds: np.ndarray) -> list[np.ndarray]:
    """seconds is indexed by profile, arm, pair and call. Chunks of profiles fit the CPU cache."""
    pairs = seconds.shape[2]
    is_exhaustive = pairs <= 4
    resamples = list(itertools.product(range(pairs), repeat=pairs)) if is_exhaustive else []
    indices = np.array(resamples) if is_exhaustive else random.integers(0, pairs, (10_000, pairs))
    intervals = []
    for chunk in np.array_split(seconds, 20 if is_exhaustive else PROFILES):
        medians = np.median(chunk[:, :, indices].reshape(len(chunk), 2, len(indices), -1), axis=-1)
        intervals.append(np.percentile(medians[:, 0] / medians[:, 1], [2.5, 97.5], axis=1))
    return intervals


def make_comparison_case(directory: Path, pairs: int) -> Case:
    seconds = random.lognormal(0, 0.1, (PROFILES, 2, pairs, CALLS))
    levels = [range(PROFILES), ["baseline", "candidate"], range(pairs), [0] * CALLS]
    index = pd.MultiIndex.from_product(levels, names=["case", "arm", "pair", "same"])
    pd.DataFrame({"seconds": seconds.ravel()}, index).to_csv(directory / f"pairs{pairs}")
    return f"compare/{pairs}", f"Compare 1,000 profiles at {pairs} pairs", partial(bootstrap, seconds)


def make_cases(directory: Path) -> Iterator[Case]:
    for rows in (1000, 10_000, 1_000_000):
        yield from make_frame_cases(directory, rows)
    for pairs in (4, 12):
        yield make_comparison_case(directory, pairs)
    evidence = Path(shutil.copy(ROOT / "datasets/data/metal-greedy-evidence.json", directory / "evidence88"))
    yield (
        "evidence/88",
        "Audit the Metal evidence; `json.load` alone",
        lambda: json.loads(evidence.read_text()),
    )


def main() -> None:
    directory = Path(sys.argv[1]).resolve() / "analysis"
    directory.mkdir(parents=True, exist_ok=True)
    test_binary = str(directory / "analysis.test")
    subprocess.run(["go", "test", "-c", "-trimpath", "-o", test_binary, "./analysis"], cwd=ROOT, check=True)
    rows = []
    for name, title, workload in make_cases(directory):
        pattern = "/".join(f"^{part}$" for part in name.split("/"))
        command = [
            test_binary,
            "-test.run=-",
            f"-test.bench=Python/{pattern}",
            "-test.benchtime=0.2s",
            "-inputs",
            directory,
        ]
        python_times, go_times = [], []
        for _ in range(ROUNDS):
            count, seconds = timeit.Timer(workload).autorange()
            python_times.append(1e3 * seconds / count)
            output = subprocess.check_output([str(word) for word in command], text=True)
            go_times.append(float(re.findall(r"([\d.]+) ns/op", output)[0]) / 1e6)
        python_ms = statistics.median(python_times)
        go_ms = statistics.median(go_times)
        rows.append([title, format_number(python_ms), format_number(go_ms), format_number(python_ms / go_ms)])
    publish_table("analysis", ["Task", "Python, ms", "decodelab, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
