"""bin/decodelab, as scripts call it."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY, decodelab

ROOT = Path(__file__).parents[1]
EVIDENCE = ROOT / "datasets/data/metal-greedy-evidence.json"


def test_generate_keeps_the_order_of_its_prompts():
    flags = "--model reference --prompt-ids 1,2,3 --prompt a,b --max-new-tokens 8 --ignore-eos".split()
    result = json.loads(decodelab("generate", *flags, "--json").stdout)
    assert [row["prompt_ids"] for row in result["rows"]] == [[1, 2, 3], list(b"a,b")]
    assert (
        result["counters"].items()
        >= {"forwards": 8, "chunks": 4, "result_readbacks": 1, "id_bytes": 64}.items()
    )
    assert decodelab("generate", *flags).stdout.startswith(
        ",".join(map(str, result["rows"][0]["ids"])) + "\na,b"
    )


def test_a_seed_gives_a_prompt_the_same_sample_in_any_batch():
    def sample(*flags):
        printed = decodelab("generate", "--model", "reference", "--top-k", 8, "--json", *flags).stdout
        return [row["ids"] for row in json.loads(printed)["rows"]]

    _, first, repeat = sample("--seed", 7, "--prompt", "a", "--prompt", "b", "--prompt", "b")
    assert first != repeat
    assert sample("--seed", 7, "--prompt", "b") == [first]
    assert sample("--seed", "8,7", "--prompt", "b", "--prompt", "b") == [repeat, first]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--model", "no such model", "--prompt", "a"], "unknown model"),
        (["--model", "reference", "--prompt", "a" * 97], "context of 96"),
        (["--model", "reference", "--prompt-ids", "259"], "outside the vocabulary"),
        (["--model", "reference", "--prompt-ids", "1,x"], '"x" is not a token id'),
        (["--model", "reference"], "--prompt or --prompt-ids is required"),
    ],
)
def test_bad_input_gets_one_line(flags, cause):
    done = decodelab("generate", *flags, status=2 if "1,x" in flags else 1)
    assert done.stdout == "" and cause in done.stderr and done.stderr.count("\n") == 1


def test_bench_writes_what_table_reads(tmp_path):
    out = tmp_path / "runs.jsonl"
    flags = ["bench", *"--model reference --batch 2 --prompt-tokens 5 --new-tokens 9 --out".split(), out]
    decodelab(*flags)
    saved = out.read_text()
    calls = json.loads(saved.splitlines()[1])["calls"]
    [row] = csv.DictReader(decodelab("table", out, "--csv").stdout.splitlines())
    assert (row["source"], row["model"], row["batch"]) == ("runs.jsonl", "reference", "2")
    assert float(row["decode_tokens_per_s"]) == pytest.approx(
        3 * 2 * 8 / sum(c["decode_seconds"] for c in calls)
    )
    assert "never overwritten" in decodelab(*flags, status=1).stderr
    assert out.read_text() == saved


def test_compare_gives_the_published_figures():
    stated = json.loads(EVIDENCE.read_text())["experiments"][0]["summary"]["summary"]
    found = json.loads(decodelab("compare", EVIDENCE, "--json").stdout)
    assert len(found) == 88
    for summary in stated:
        [match] = [c for c in found if c["profile"] == summary["profile"] | {"capture": "01"}]
        assert match["ratio"] == pytest.approx(summary["baseline_over_candidate_ratio_of_medians"], rel=1e-12)
        assert match["percentile95"] == pytest.approx(
            summary["whole_process_pair_bootstrap_percentile95"], rel=1e-12
        )


def test_a_folder_of_results_a_gate_and_a_plot(tmp_path):
    for name, times in {"old": [100, 101, 102], "new": [110, 111, 112]}.items():
        (tmp_path / f"{name}.txt").write_text("".join(f"BenchmarkA|b 1 {t} ns/op\n" for t in times))
    (tmp_path / "notes.md").write_text("Nothing to read here.")
    table = decodelab("table", tmp_path, "--json")
    assert [row["ns/op"] for row in json.loads(table.stdout)] == [111, 101]
    assert "skipped notes.md" in table.stderr
    files = [tmp_path / "old.txt", tmp_path / "new.txt"]
    assert r"| A\|b |" in decodelab("compare", *files, "--threshold", "15%", "--markdown").stdout
    assert "Baseline: new.txt. Candidate: old.txt." in decodelab("compare", *files[::-1]).stdout
    assert "slower by more than 5%" in decodelab("compare", *files, "--threshold", 5, status=1).stderr
    decodelab("plot", "forest", *files, "--out", tmp_path / "forest.svg")
    assert "slower" in (tmp_path / "forest.svg").read_text()


def test_audit_fails_on_an_altered_copy(tmp_path):
    assert json.loads(decodelab("audit", EVIDENCE, "--json").stdout) == {
        "checked": 88,
        "failed": 0,
        "findings": [],
    }
    evidence = json.loads(EVIDENCE.read_text())
    for call in evidence["experiments"][2]["natural_observations"]["records"][0]["records"]:
        call["seconds"] *= 1.5
    copy = tmp_path / "altered.json"
    copy.write_text(json.dumps(evidence))
    assert json.loads(decodelab("audit", copy, "--json", status=1).stdout)["failed"] == 1


def test_install_honours_jupyter_data_dir(tmp_path):
    decodelab("install", env=os.environ | {"JUPYTER_DATA_DIR": str(tmp_path)})
    spec = json.loads((tmp_path / "kernels/decodelab/kernel.json").read_text())
    assert spec["argv"] == [str((ROOT / "bin/decodelab").resolve()), "kernel", "{connection_file}"]


@pytest.mark.parametrize("words", [["bench"], ["table"], ["table", "--fast", "x"], ["tabel"]])
def test_misuse_has_a_status_of_its_own(words):
    assert "--help" in decodelab(*words, status=2).stderr


def test_doctor_prints_remedy(tmp_path):
    def read_statuses(binary, **options):
        printed = subprocess.check_output([binary, "doctor"], text=True, **options)
        return {line.split()[0]: line.split(maxsplit=1)[1] for line in printed.splitlines()}

    found = read_statuses(BINARY)
    assert all(found[name].startswith("ok") for name in ("cpu", "go", "cc", "jupyter", "kernel"))
    bare = read_statuses(shutil.copy(BINARY, tmp_path), env={"PATH": ""})
    for name, remedy in {"go": "go.dev", "cc": "gcc", "jupyter": "pip install", "kernel": "install"}.items():
        assert bare[name].startswith("missing") and remedy in bare[name]


def test_examples_replace_nothing(tmp_path):
    decodelab("examples", tmp_path / "new")
    for name in ("01-tour.ipynb", "data/llama-bench-q4.json"):
        assert (tmp_path / "new" / name).stat().st_size > 0
    assert "not empty" in decodelab("examples", tmp_path / "new", status=1).stderr
