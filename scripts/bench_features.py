"""Time each feature from a Go program, from the command line and in a notebook, at two sizes.

Usage: bench_features.py DIRECTORY. The three are interleaved. It downloads GPT-2.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench_notebook import run_cell, time_call
from jupyter_client.manager import start_new_kernel
from report_tables import BINARY, ROOT, format_number, publish_table

SIZES, ROUNDS = (1000, 10_000), 3
rng = random.Random(1)


def make_table(rows: int) -> Iterator[str]:
    yield "model,hardware,quantization,batch,decode_tokens_per_s,open_llm_score"
    for r in range(rows):
        yield f"m{r % 40},gpu {r % 3},q{r % 7},{1 + r % 32},{rng.uniform(1, 900)},{rng.uniform(1, 60)}"


def make_llama_bench(rows: int) -> Iterator[str]:
    for r in range(rows):
        times = [rng.randrange(10**8, 10**9) for _ in range(5)]
        yield json.dumps({"model_type": "m", "n_prompt": 0, "n_gen": r + 1, "avg_ts": 2, "samples_ns": times})


def make_run_file(sample_count: int) -> Iterator[str]:
    yield json.dumps({"format": "decodelab.runs", "version": 1})
    for r in range(sample_count // 10):
        arm = {"arm": ["baseline", "candidate"][r % 2], "pair": str(r // 2 % 4)}
        calls = [{"seconds": rng.lognormvariate(0, 0.1)} for _ in range(10)]
        yield json.dumps({"profile": {"batch": 1 + r // 8}, **arm, "calls": calls})


def make_config(size: int) -> Iterator[str]:
    """About 13 million weights for each thousand."""
    sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_attention_heads": 16, "vocab_size": 256}
    yield json.dumps({"model_type": "llama", "num_hidden_layers": size // 1000, **sizes})


def make_text(size: int) -> Iterator[str]:
    words = (ROOT / "README.md").read_text().split()
    yield " ".join(rng.choices(words, k=10 * size))


@dataclass
class Feature:
    title: str
    lines: Callable[[int], Iterator[str]]  # of its input, which is PATH below
    go: str
    command: str = ""


RESULTS = "must(analysis.Read(PATH))"
COMPARISON = f"must(analysis.Compare(must({RESULTS}.Runs())...))"


def make_table_feature(title: str, lines: Callable[[int], Iterator[str]]) -> Feature:
    return Feature(title, lines, f"{RESULTS}.Table().WriteCSV(io.Discard)", "table PATH --csv")


def make_plot_feature(kind: str, lines: Callable[[int], Iterator[str]], figure: str) -> Feature:
    figure = figure.replace("TABLE", f"{RESULTS}.Table()").replace("SPEED", '"decode_tokens_per_s"')
    command = f"plot {kind} PATH --out plot.png"
    return Feature(f"Plot: {kind}", lines, f'plots.{figure}.Save("plot.png")', command)


FEATURES = [
    Feature(
        "Load random weights in q8",
        make_config,
        'must(engine.Config{Model: PATH, NoWeights: true, DType: "q8", Device: "cpu"}.Load(ctx)).Close()',
        "generate --model PATH --no-weights --dtype q8 --device cpu --prompt-ids 1 --max-new-tokens 0",
    ),
    Feature("Encode with GPT-2", make_text, "len(must(gpt2.Encode(string(must(os.ReadFile(PATH))))))"),
    make_table_feature("Table of a CSV", make_table),
    make_table_feature("Table of llama-bench", make_llama_bench),
    make_table_feature("Table of a run file", make_run_file),
    Feature(
        "Sort and pivot",
        make_table,
        f'{RESULTS}.Table().Sort("batch").Pivot("model", "batch", frame.Mean("open_llm_score")).Err()',
    ),
    Feature("Compare", make_run_file, f"len({COMPARISON})", "compare PATH"),
    Feature(
        "Export", make_run_file, f"must({RESULTS}.Runs())[0].WriteGoBenchmarks(io.Discard)", "export go PATH"
    ),
    make_plot_feature("throughput", make_table, "Throughput(TABLE)"),
    make_plot_feature("scaling", make_table, 'Scaling(TABLE, "batch", SPEED, "source", "arm")'),
    make_plot_feature("pareto", make_table, 'Pareto(TABLE, SPEED, "open_llm_score")'),
    make_plot_feature("heatmap", make_table, 'Heatmap(TABLE, "model", "quantization", SPEED)'),
    make_plot_feature("distribution", make_run_file, f"Distribution({RESULTS}.Samples())"),
    make_plot_feature("forest", make_run_file, f"Forest({COMPARISON})"),
]

SETUP = """
gpt2 := must(engine.Config{Model: "openai-community/gpt2", DType: "q4", Device: "cpu"}.Load(ctx))
check := func(result any) { if err, failed := result.(error); failed { panic(err) } }
"""

# It reads a feature's number and a path from each line, and prints a line when that feature has run.
PROGRAM = """package main
import ("context"; "fmt"; "io"; "os"; IMPORTS)
func must[T any](value T, err error) T { if err != nil { panic(err) }; return value }
func main() {
    ctx, number, PATH := context.Background(), 0, ""
    SETUP
    for { if _, err := fmt.Scanf("%d %s\\n", &number, &PATH); err != nil { return }
        switch number { CASES }
        fmt.Println()
    }
}"""


def build_program(directory: Path) -> Path:
    packages = ["analysis", "analysis/frame", "analysis/plots", "engine"]
    imports = ";".join(f'"github.com/decodelab/decodelab/{package}"' for package in packages)
    cases = "\n".join(f"case {number}: check({feature.go})" for number, feature in enumerate(FEATURES))
    source = directory / "_program" / "main.go"  # ./... ignores directories that start with _
    program = directory / "program"
    source.parent.mkdir(exist_ok=True)
    source.write_text(PROGRAM.replace("IMPORTS", imports).replace("SETUP", SETUP).replace("CASES", cases))
    subprocess.run(["go", "build", "-trimpath", "-o", program, source], cwd=ROOT, check=True)
    return program


def time_command(arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([BINARY, *arguments.split()], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> None:
    directory = Path(sys.argv[1]).resolve() / "features"
    directory.mkdir(parents=True, exist_ok=True)
    os.chdir(directory)
    start_up = statistics.median(time_command("--version") for _ in range(9))
    rows = [["Start-up", "", format_number(1e3 * start_up), ""]]
    program = subprocess.Popen(
        build_program(directory), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    )
    manager, client = start_new_kernel(kernel_name="decodelab")

    def run_in_program(number: int, path: str) -> None:
        assert program.stdin and program.stdout
        program.stdin.write(f"{number} {path}\n".encode())
        if not program.stdout.readline():
            raise SystemExit(f"{FEATURES[number].title} failed")

    def measure_milliseconds(number: int, size: int) -> list[str]:
        feature = FEATURES[number]
        path = f"{feature.lines.__name__}{size}.json" if feature.lines is make_config else f"input{size}"
        Path(path).write_text("\n".join(feature.lines(size)))
        interfaces = [
            partial(time_call, partial(run_in_program, number, path)),
            partial(time_command, feature.command.replace("PATH", path)) if feature.command else float,
            partial(
                time_call, partial(run_cell, client, f"check({feature.go})".replace("PATH", f'"{path}"'))
            ),
        ]
        rounds = [[seconds() for seconds in interfaces] for _ in range(ROUNDS)]
        return [
            format_number(1e3 * statistics.median(times)) if times[0] else ""
            for times in zip(*rounds, strict=True)
        ]

    try:
        run_cell(client, SETUP)
        for number, feature in enumerate(FEATURES):
            by_interface = zip(*(measure_milliseconds(number, size) for size in SIZES), strict=True)
            rows.append([feature.title, *(" / ".join(filter(None, times)) for times in by_interface)])
    finally:
        program.kill()
        client.stop_channels()
        manager.shutdown_kernel()
    publish_table("features", ["Task", "Library, ms", "Command, ms", "Notebook, ms"], rows)


if __name__ == "__main__":
    main()
