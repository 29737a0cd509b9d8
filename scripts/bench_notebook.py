"""Time cells from a Jupyter client's request to its reply, beside the GoNB binary that GONB names.

Usage: bench_notebook.py DIRECTORY. The kernels are interleaved. GoNB needs goimports on PATH.
"""

import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import nbformat
from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient
from report_tables import ROOT, format_number, publish_table

ROUNDS = 9
TOOLKIT = 'import ("github.com/go-gota/gota/dataframe"; "gonum.org/v1/plot")'
CELLS = {
    "A cell that calls and assigns": 'text := strings.Repeat("a", ROUND)\nfmt.Println(text)',
    "A cell with a loop": "for i := range ROUND { fmt.Println(i) }",
    "Calls to gota and gonum/plot": "fmt.Println(ROUND, dataframe.New().Nrow(), plot.New().X.Padding)",
    "A loop over those": "for range ROUND { fmt.Println(dataframe.New().Nrow(), plot.New().X.Padding) }",
}


def run_cell(client: BlockingKernelClient, code: str) -> None:
    reply = client.execute_interactive(code, output_hook=lambda _: None, timeout=600)["content"]
    if reply["status"] != "ok":
        raise SystemExit(f"{code}\n{reply}")


def format_cell(kernel: str, code: str, index: int) -> str:
    prefix = "%%\n" if kernel == "gonb" else ""
    return prefix + code.replace("ROUND", str(index + 1))


def time_first_result(kernel: str, index: int) -> float:
    start = time.perf_counter()
    manager, client = start_new_kernel(kernel_name=kernel)
    run_cell(client, format_cell(kernel, "fmt.Println(ROUND)", index))
    elapsed = time.perf_counter() - start
    client.stop_channels()
    manager.shutdown_kernel(now=True)
    return elapsed


def time_call(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def count_low_overhead_cells() -> str:
    """Runs the shipped notebooks at small sizes, and reads each cell's overhead from %time."""
    overheads = []
    for path in sorted((ROOT / "notebooks").glob("*.ipynb")):
        notebook = nbformat.read(path, as_version=4)
        cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
        for cell in cells:
            cell.source = "%time\n" + cell.metadata.get("small", cell.source)
        NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
        for cell in cells:
            [(number, unit)] = re.findall(r", and ([\d.]+)(\w+) to ", cell.outputs[-1].text)
            overheads.append(float(number) * {"µs": 1e-3, "ms": 1, "s": 1e3}[unit])
    return f"{sum(ms < 50 for ms in overheads)} of {len(overheads)}"


def main() -> None:
    kernels = ["decodelab"]
    if "GONB" in os.environ:
        os.environ["JUPYTER_PATH"] = str(Path(sys.argv[1]).resolve())
        spec = Path(sys.argv[1], "kernels", "gonb", "kernel.json")
        spec.parent.mkdir(parents=True, exist_ok=True)
        argv = [os.environ["GONB"], "--kernel", "{connection_file}"]
        spec.write_text(json.dumps({"argv": argv, "display_name": "GoNB", "language": "go"}))
        kernels.insert(0, "gonb")
    rows = []

    def add_row(title: str, seconds: Callable[[str, int], float], kernel_names: list[str] = kernels) -> None:
        rounds = [[seconds(kernel, index) for kernel in kernel_names] for index in range(ROUNDS)]
        times = [1e3 * statistics.median(column) for column in zip(*rounds, strict=True)]
        baseline, ratio = (
            (format_number(times[0]), format_number(times[0] / times[1])) if len(times) > 1 else ("", "")
        )
        rows.append([title, baseline, format_number(times[-1]), ratio])

    add_row("Start to first result", time_first_result)
    started = {kernel: start_new_kernel(kernel_name=kernel) for kernel in kernels}

    def time_cell(code: str, kernel: str, index: int) -> float:
        return time_call(lambda: run_cell(started[kernel][1], format_cell(kernel, code, index)))

    try:
        for title, code in CELLS.items():
            if "plot." in code:
                for _, client in started.values():
                    run_cell(client, TOOLKIT)
            add_row(title, partial(time_cell, code))
        complete = partial(started["decodelab"][1].complete, "dataframe.New().Gr", reply=True)
        add_row("Completion", lambda *_: time_call(complete), ["decodelab"])
    finally:
        for manager, client in started.values():
            client.stop_channels()
            manager.shutdown_kernel()
    rows.append(["Cells of the shipped notebooks that add under 50 ms", "", count_low_overhead_cells(), ""])
    publish_table("notebook", ["Task", "GoNB, ms", "decodelab, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
