"""Experiments from the command line: killed, out of disk, and read by other tools."""

import csv
import json
import os
import resource
import signal
import subprocess
import sys

import psutil
import pytest
from conftest import BINARY, decodelab, processes_in, wait_until

SWEEP = "bench sweep --model reference --device cpu --batch 1,2,3,4,5,6 --context 8 --new-tokens 16".split()


def read_table(path):
    return list(csv.DictReader(decodelab("table", path, "--csv").stdout.splitlines()))


@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_sweep_loses_and_repeats_nothing(tmp_path, stop_signal):
    script = "echo {batch} >> log; test {batch} = 4 -a ! -e go && exec sleep 600; echo BenchmarkA 1 5 ns/op"
    flags = [*SWEEP, "--out", "runs.jsonl", "--arm", f"sh -c '{script}'"]
    sweep = subprocess.Popen([BINARY, *flags], cwd=tmp_path)
    wait_until(lambda: any(child.name() == "sleep" for child in psutil.Process(sweep.pid).children()))
    [arm] = psutil.Process(sweep.pid).children()
    assert "another experiment" in decodelab(*flags, cwd=tmp_path, status=1).stderr
    sweep.send_signal(stop_signal)
    sweep.wait()
    wait_until(lambda: not arm.is_running() or arm.status() == psutil.STATUS_ZOMBIE)
    before = processes_in(tmp_path / "runs.jsonl")
    assert len(before) == 3

    (tmp_path / "go").touch()
    assert "reusing 3 earlier measurements from runs.jsonl; 3 left" in decodelab(*flags, cwd=tmp_path).stderr
    after = processes_in(tmp_path / "runs.jsonl")
    assert after[:3] == before
    assert [p["profile"]["batch"] for p in after] == [1, 2, 3, 4, 5, 6]
    assert (tmp_path / "log").read_text().split() == list("1234456")


def test_a_full_disk_leaves_the_file_readable(tmp_path):
    runs = tmp_path / "runs.jsonl"

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    assert "can be resumed" in decodelab(*SWEEP, "--out", runs, preexec_fn=limit_file_size, status=1).stderr
    assert 0 < len(read_table(runs)) < 6
    decodelab(*SWEEP, "--out", runs)
    assert [row["batch"] for row in read_table(runs)] == list("123456")


# The package imports PyTorch, which its loader does not use.
LOAD_SCRIPT = """
import importlib.util, json, sys, unittest.mock
import transformers.utils.hub
if not (find := importlib.util.find_spec)("torch"):
    sys.modules["torch"] = unittest.mock.MagicMock()
    importlib.util.find_spec = lambda name, *rest: None if name.startswith("torch") else find(name, *rest)
from optimum_benchmark import Benchmark
from optimum_benchmark.trackers.latency import Latency
report = Benchmark.from_json(sys.argv[1]).report
report.to_markdown_text()
print(json.dumps({
    "rate": report.decode.throughput.value,
    "stated": vars(report.per_token.latency),
    "recomputed": vars(Latency.from_values(report.per_token.latency.values, "s")),
    "load": report.load_model.latency.mean,
    "memory": report.decode.memory.max_allocated,
}))
"""


def test_optimum_benchmark_loads_the_export(tmp_path):
    decodelab(*SWEEP, "--out", "runs.jsonl", cwd=tmp_path)
    decodelab("export", "optimum", "runs.jsonl", "reports", cwd=tmp_path)
    original = read_table(tmp_path / "runs.jsonl")[1]
    report = tmp_path / "reports/2-batch=2-context=8/benchmark.json"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", LOAD_SCRIPT, report], cwd=tmp_path))
    assert loaded["stated"].pop("values") == loaded["recomputed"].pop("values")
    assert loaded["stated"] == pytest.approx(loaded["recomputed"])
    assert loaded["stated"]["count"] == 3 * 15
    expected = [float(original[name]) for name in ("decode_tokens_per_s", "load_s", "memory_mb")]
    assert [loaded["rate"], loaded["load"], loaded["memory"]] == pytest.approx(expected)
    assert float(read_table(report)[0]["decode_tokens_per_s"]) == pytest.approx(loaded["rate"])
    assert json.loads(decodelab("audit", report, "--json").stdout)["failed"] == 0
    assert "exists" in decodelab("export", "optimum", "runs.jsonl", "reports", cwd=tmp_path, status=1).stderr


def test_benchstat_reads_the_export(tmp_path):
    pairs = tmp_path / "pairs.csv"
    scales = {"baseline": 1, "candidate": 1.25}
    rows = [f"{arm},{i},{scale * (1 + i / 100)},a b/c" for i in range(7) for arm, scale in scales.items()]
    pairs.write_text("\n".join(["arm,pair,seconds,case", *rows]))
    text = decodelab("export", "go", pairs).stdout
    benchstat = ["go", "run", "golang.org/x/perf/cmd/benchstat", "-col", "arm", "-"]
    output = subprocess.check_output(benchstat, input=text, text=True, cwd=BINARY.parent)
    assert "case=a_b_c" in output
    assert "+25.00% (p=0.001 n=7)" in output


def test_the_leaderboard_export_reads_back(tmp_path):
    config = {"model_type": "gpt2", "n_embd": 32, "n_layer": 1, "n_head": 2, "vocab_size": 300}
    (tmp_path / "config.json").write_text(json.dumps(config))
    flags = "--model config.json --no-weights --device cpu --dtype f16 --out runs.jsonl".split()
    decodelab("bench", *flags, cwd=tmp_path)
    board = tmp_path / "board.csv"
    board.write_text(decodelab("export", "leaderboard", tmp_path / "runs.jsonl").stdout)
    published = (BINARY.parents[1] / "datasets/data/llm-perf-leaderboard-1xA100.csv").read_text()
    assert board.read_text().splitlines()[0] == published.splitlines()[0]
    [original] = read_table(tmp_path / "runs.jsonl")
    [reread] = read_table(board)
    for name in ("dtype", "prefill_s", "per_token_s", "decode_tokens_per_s", "memory_mb", "end_to_end_s"):
        assert reread[name] == original[name] != ""

    decodelab(*SWEEP, "--out", tmp_path / "other.jsonl")
    stderr = decodelab("export", "leaderboard", tmp_path / "other.jsonl", status=1).stderr
    assert "not the leaderboard's workload" in stderr


def test_arm_flags_override_shared_flags(tmp_path):
    flags = "bench paired --model reference --device cpu --dtype f16 --context 8 --pairs 2".split()
    arms = ["--baseline", f"--stepwise --binary '{BINARY}'", "--candidate", "--dtype f32"]
    output = decodelab(*flags, *arms, env=os.environ | {"PATH": ""}).stdout
    assert "Differences: dtype f16 → f32; decode stepwise → resident" in output
