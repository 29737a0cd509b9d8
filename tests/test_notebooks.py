"""The shipped notebooks."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from conftest import EXECUTION_MODES

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))

# These measure nothing, so all their text is known.
DETERMINISTIC = ("03-metal-evidence", "06-audit-reports")

# The text that each other notebook prints, in order. N stands for a measured number.
EXPECTED_TEXT = {
    "01-tour": [
        r"\[(\d+ ){15}\d+\]",
        "Differences: threads 1 → 2",
        "88 of 88 summaries are reproduced",
        r"EleutherAI/pythia-70m +f16 +GPTQ.4bit +116.\d +\d+",
        r"openai-community/gpt2 +f32 +1 +256 +64 +N +N",
    ],
    "02-generate": [
        r'(?m)(^".{20,}"\n){3}',
        r"Forwards:16",
        r"perplexity N, and N in q4",
        r"(?m)^b?f\d\d .* N +N +1.000\nq4 .* N +N +N$",
    ],
    "04-resident-against-stepwise": [
        r"(?m)^decode stepwise → resident; chunk_cap unset → 8 +31$",
        r"baseline +stepwise +1 +64 +0 +0 +0 +66304",
        r"candidate +resident +1 +64 +11 +1 +256 +0",
        r"Geometric mean of 31 time ratios: N",
    ],
    "05-leaderboard": [
        "455 rows",
        r"google/gemma-2b +NVIDIA A10G +81.12 +prompt_tokens 7, not 256",
        r"openai-community/gpt2 +1xA100 +float16-fa2 +147.4",
        r"google/gemma-2b +the model has no score",
        r"BnB.4bit +27 +0.4251 +0.5705 +0.3185",
    ],
    "07-sweep": [
        r"2048 +.*2048 tokens",
        r"(?m)^f16( +N){5}$",
        r"(?m)^16 +(f16|q8|q4) +[1248] +N +N$",
    ],
    "08-selection": [
        r"argmax +1 +4 +N +N",
        r"sampled +4 +5 +N +N",
        r"decodelab +N +N +N\npp3 +1.187 +1.369 +1.555",
    ],
    "09-your-own-files": [
        r"llama-bench-q4.json .* tg64 +117.2",
        r"decode +tg64 .* faster",
        r"(decodelab .* N\n){3}",
        "- decode: faster",
    ],
}


def list_outputs(path):
    """Omits progress and device messages, which depend on the machine."""
    return [
        [output for output in cell.get("outputs", []) if output.output_type != "display_data"]
        for cell in nbformat.read(path, as_version=4).cells
    ]


def get_text(output):
    return output.get("text") or output.data["text/plain"]


def summarize(output, is_deterministic):
    """Returns the part of an output that is the same on every machine."""
    mime_types = sorted(output.get("data", []))
    has_fixed_text = is_deterministic or "image/png" in mime_types
    return output.output_type, mime_types, get_text(output) if has_fixed_text else None


def assert_expected_text(path):
    text = "\n".join(get_text(output) for outputs in list_outputs(path) for output in outputs)
    for pattern in EXPECTED_TEXT.get(path.stem, []):
        match = re.search(re.sub(r"\bN\b", r"[\\d.e+-]*[1-9][\\d.e+-]*", pattern), text)
        assert match, f"{path} lacks {pattern} in:\n{text}"
        text = text[match.end() :]


@pytest.mark.parametrize("mode", EXECUTION_MODES)
@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_matches_its_saved_outputs(notebook, mode, tmp_path):
    copy = shutil.copytree(notebook.parent, tmp_path / "notebooks") / notebook.name
    command = [sys.executable, ROOT / "scripts/run_notebook.py", copy, "--small", "--save"]
    subprocess.run(command, env=os.environ | EXECUTION_MODES[mode], check=True)
    is_deterministic = notebook.stem in DETERMINISTIC
    actual, expected = (
        [[summarize(output, is_deterministic) for output in outputs] for outputs in list_outputs(path)]
        for path in (copy, notebook)
    )
    assert actual == expected
    assert_expected_text(copy)
    assert_expected_text(notebook)


def test_tour_runs_without_a_download(tmp_path):
    page = tmp_path / "tour.html"
    printed = subprocess.run(
        [sys.executable, "scripts/run_notebook.py", "notebooks/01-tour.ipynb", "--html", page],
        cwd=ROOT,
        env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    comparisons = re.findall(r"(\S+)% \((\S+) to (\S+)\) +(?:faster|slower|unclear)", printed)
    assert len(comparisons) == 6
    for change, low, high in comparisons:
        assert float(low) <= float(change) <= float(high)
    assert "Differences: threads 1 → 2\n" in printed
    assert "88 of 88 summaries are reproduced" in printed
    html = page.read_text()
    assert html.count('src="data:image/png;base64') == 4
    assert html.count("<table") == 3
