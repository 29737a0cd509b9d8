"""Check and time decodelab on a GPU. Each stage takes under eight minutes, and a failed one stops no other.

It needs the binaries and the test data of its bundle. Run files and the log go to a new directory.
The peers are transformers, if this Python has it, and the llama-bench that LLAMA_BENCH names, on the
4-bit GGUF file that LLAMA_BENCH_MODEL names.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpu_targets import CONFIGS, SMALL_WORKLOADS, UNSUPPORTED_TARGETS, WORKLOADS, Workload

BUNDLE = Path(sys.argv[0]).resolve().parent
STAGE_TIMEOUT_SECONDS = 460
INTERRUPT_GRACE_SECONDS = 10
PAIR_COUNT = 4
FEATURES = ["tensor-matmul", "tensor-attention", "cublas", "pdl"]
CONFORMANCE_TESTS = (
    "checkpoints dtypes sizes evidence independence speculation sampling selection streaming chunks ties"
).split()


class StageSkipped(Exception):
    """The machine lacks what the stage needs."""


class CommandFailed(Exception):
    """A command exited with an error, which is in the log."""


def read_processes(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()[1:]]


def compute_median(process: dict[str, Any], key: str) -> float:
    return statistics.median(call[key] for call in process["calls"])


def format_value(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass
class Checker:
    device: str
    is_small: bool
    has_peers: bool
    output_directory: Path
    deadline: float = 0

    def log(self, text: str) -> None:
        print(text, flush=True)
        with (self.output_directory / "log.txt").open("a") as log_file:
            print(text, file=log_file)

    def run_command(self, *command: Any, is_quiet: bool = False, **environment: str) -> str:
        """At the deadline the command is interrupted, so that it saves what it has measured."""
        if time.monotonic() > self.deadline:
            raise CommandFailed("the stage timed out")
        with subprocess.Popen(
            list(map(str, command)),
            cwd=BUNDLE,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        ) as process:
            try:
                stdout, stderr = process.communicate(timeout=self.deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGINT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(INTERRUPT_GRACE_SECONDS)
                process.kill()
                raise CommandFailed("the stage timed out") from None
        if process.returncode or not is_quiet:
            self.log((stderr + stdout).rstrip())
        if process.returncode:
            raise CommandFailed(f"{Path(command[0]).name} exited with status {process.returncode}")
        return stdout

    def run_bench(self, file_name: str, *arguments: Any, is_quiet: bool = False) -> list[dict[str, Any]]:
        path = self.output_directory / file_name
        self.run_command(
            "./decodelab", "bench", *arguments, "--device", self.device, "--out", path, is_quiet=is_quiet
        )
        return read_processes(path)

    def require_cuda(self) -> None:
        if not self.device.startswith("cuda"):
            raise StageSkipped("it requires --device cuda")

    def run_conformance(
        self, device: str, disabled_features: str = "", *prefix: Any, tests: Any = ()
    ) -> None:
        """Runs each test in its own process."""

        def run_test(name: str) -> None:
            command = ["./engine.test", "-devices", device, "-test.run", f"Conformance/./^{name}$"]
            self.run_command(
                *prefix, *command, is_quiet=True, DECODELAB_DISABLE_GPU_FEATURES=disabled_features
            )

        tests = ["streaming"] if self.is_small else tests or CONFORMANCE_TESTS
        with ThreadPoolExecutor(os.cpu_count()) as executor:
            list(executor.map(run_test, tests))
        self.log(f"conformance on {device}, features disabled: {disabled_features or 'none'}: passed")

    def measure_ceilings(self) -> None:
        megabytes = 4 if self.is_small else 2000
        self.run_bench("ceilings.jsonl", "bandwidth", "--megabytes", megabytes)

    def make_workload_flags(self, workload: Workload) -> list[Any]:
        config_path = self.output_directory / workload.model / "config.json"
        config_path.parent.mkdir(exist_ok=True)
        config_path.write_text(json.dumps(CONFIGS[workload.model]))
        model = ["--model", config_path.parent, "--no-weights", "--dtype", workload.dtype]
        return [*model, "--batch", workload.batch, "--new-tokens", workload.new_tokens]

    def make_timing_flags(self, workload: Workload) -> list[Any]:
        call_count = 1 if workload.prompt_tokens + 8 * workload.new_tokens > 8000 else 3
        flags = self.make_workload_flags(workload)
        return [*flags, "--prompt-tokens", workload.prompt_tokens, "--warmups", 1, "--calls", call_count]

    @staticmethod
    def read_metric(workload: Workload, process: dict[str, Any]) -> float:
        return workload.compute_metric(
            compute_median(process, "prefill_seconds"), compute_median(process, "decode_seconds")
        )

    def time_transformers(self, index: int, workload: Workload) -> float | None:
        if not has_transformers() or workload.dtype != "bf16":
            return None
        path = self.output_directory / f"transformers-{index:02}.jsonl"
        flags = [*self.make_timing_flags(workload), "--warmups", 2, "--device", self.device, "--out", path]
        if workload.metric != "prefill tokens/s":  # transformers compiles only the decode step
            flags.append("--compile")
        self.run_command(sys.executable, "transformers_peer.py", *flags, is_quiet=True)
        return self.read_metric(workload, read_processes(path)[0])

    def time_llama_bench(self, index: int, workload: Workload) -> float | None:
        if not os.environ.get("LLAMA_BENCH") or workload.dtype != "q4":
            return None
        sizes = ["-p", 0, "-n", workload.new_tokens, "-d", workload.prompt_tokens]
        if workload.metric == "prefill tokens/s":
            sizes = ["-p", workload.prompt_tokens, "-n", 0]
        command = [os.environ["LLAMA_BENCH"], "-m", os.environ["LLAMA_BENCH_MODEL"], "-ngl", 999, "-fa", 1]
        output = self.run_command(*command, *sizes, "-o", "json", is_quiet=True)
        (self.output_directory / f"llama-bench-{index:02}.json").write_text(output)
        return float(json.loads(output)[0]["avg_ts"])

    def time_targets(self) -> None:
        """Times decodelab on every workload first, so that a slow or failing peer hides nothing."""
        self.measure_ceilings()
        lines = {}
        for index, workload in enumerate(SMALL_WORKLOADS if self.is_small else WORKLOADS):
            flags = self.make_timing_flags(workload)
            [process] = self.run_bench(f"target-{index:02}.jsonl", *flags, is_quiet=True)
            value = self.read_metric(workload, process)
            lines[workload] = f"{workload!s:38} {format_value(value):>7} {workload.metric:16}"
            if workload.target is not None:
                outcome = "met" if workload.is_target_met(value) else "missed"
                lines[workload] += f" H100 target {format_value(workload.target)}: {outcome}"
            self.log(lines[workload])
        self.log("\n".join(UNSUPPORTED_TARGETS))
        peers = {"llama-bench": self.time_llama_bench, "transformers": self.time_transformers}
        for name, time_peer in peers.items() if self.has_peers else ():
            for index, (workload, line) in enumerate(lines.items()):
                try:
                    peer_value = time_peer(index, workload)
                except CommandFailed as error:
                    self.log(f"{name} has no result for {workload}: {error}")
                    continue
                if peer_value is not None:
                    self.log(f"{line}; {name} {format_value(peer_value)}")

    def run_quick(self) -> None:
        self.log(self.run_command("./decodelab", "doctor", "open", self.device, is_quiet=True).rstrip())
        self.run_conformance(self.device)
        self.time_targets()

    def check_features(self) -> None:
        self.require_cuda()
        for feature in [*FEATURES, "all"]:
            self.run_conformance(self.device, feature)

    def check_candidates(self) -> None:
        self.require_cuda()
        self.run_command("./gpu.test", "-cuda", "-exhaustive", "-test.run", "CUDA")

    def check_opencl(self) -> None:
        command = [str(BUNDLE / "decodelab"), "doctor", "open", "opencl"]
        stderr = subprocess.run(command, capture_output=True, errors="replace").stderr
        if "no such device" in stderr:
            raise StageSkipped(stderr.strip())
        self.run_conformance("opencl")

    def run_sanitizer(self) -> None:
        self.require_cuda()
        sanitizer = shutil.which("compute-sanitizer", path=os.environ["PATH"] + ":/usr/local/cuda/bin")
        if not sanitizer:
            raise StageSkipped("compute-sanitizer is not installed")
        for tool in ("memcheck", "racecheck"):
            self.log(tool)
            prefix = [sanitizer, "--tool", tool, "--error-exitcode", 1]
            self.run_conformance(self.device, "autotune", *prefix, tests=["dtypes", "sizes", "streaming"])

    def time_selection(self) -> None:
        sizes = ["--vocab", 300, "--samples", 1] if self.is_small else []
        self.run_bench("selection.jsonl", "selection", *sizes)

    def compare_resident(self) -> None:
        self.run_bench("resident.jsonl", "evidence", "--pairs", 2 if self.is_small else PAIR_COUNT)

    def compare_with_transformers(self) -> None:
        if not self.has_peers or not has_transformers():
            raise StageSkipped("it requires torch and transformers, without --no-peer")
        workload = next(w for w in WORKLOADS if w.model == "llama-3.2-1b")
        peer = shlex.join([sys.executable, "transformers_peer.py", "--no-weights", "--compile"])
        for name in "model device dtype batch prompt_tokens new_tokens warmups calls out".split():
            peer += f" --{name.replace('_', '-')} {{{name}}}"
        flags = [*self.make_workload_flags(workload), "--context", workload.prompt_tokens]
        self.run_bench("paired.jsonl", "paired", *flags, "--pairs", PAIR_COUNT, "--baseline", peer)


def has_transformers() -> bool:
    return all(map(importlib.util.find_spec, ("torch", "transformers")))


STAGES: dict[str, Callable[[Checker], None]] = {
    "quick": Checker.run_quick,
    "selection": Checker.time_selection,
    "sanitizer": Checker.run_sanitizer,
    "features": Checker.check_features,
    "candidates": Checker.check_candidates,
    "resident": Checker.compare_resident,
    "paired": Checker.compare_with_transformers,
    "opencl": Checker.check_opencl,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"any of {', '.join(STAGES)} (default: all)")
    parser.add_argument("--device", default="cuda", help="the device to check (default: cuda)")
    parser.add_argument("--small", action="store_true", help="tiny sizes, to try the stages without a GPU")
    parser.add_argument("--no-peer", dest="peer", action="store_false", help="time decodelab alone")
    default_output = time.strftime("gpu-check-%Y%m%d-%H%M%S")
    parser.add_argument("--out", type=Path, default=default_output, metavar="DIRECTORY")
    arguments = parser.parse_args()
    if unknown := set(arguments.stages) - set(STAGES):
        parser.error(f"unknown stage {', '.join(sorted(unknown))}; expected any of {', '.join(STAGES)}")
    if os.environ.get("LLAMA_BENCH") and not os.environ.get("LLAMA_BENCH_MODEL"):
        parser.error("LLAMA_BENCH requires LLAMA_BENCH_MODEL, the absolute path of a GGUF file")
    arguments.out.mkdir(parents=True, exist_ok=True)
    if any(arguments.out.iterdir()):
        parser.error(f"{arguments.out} is not empty")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    checker = Checker(arguments.device, arguments.small, arguments.peer, arguments.out.resolve())
    outcomes = {}
    for name in arguments.stages or STAGES:
        checker.log(f"\n== {name}")
        start = time.monotonic()
        checker.deadline = start + STAGE_TIMEOUT_SECONDS
        try:
            STAGES[name](checker)
            outcomes[name] = "passed"
        except StageSkipped as reason:
            outcomes[name] = f"skipped: {reason}"
        except Exception as error:
            if not isinstance(error, CommandFailed):
                checker.log(traceback.format_exc())
            outcomes[name] = f"FAILED: {error}"
        outcomes[name] += f" ({time.monotonic() - start:.0f} s)"
    checker.log("\n" + "\n".join(f"{name:11} {outcome}" for name, outcome in outcomes.items()))
    sys.exit(any(outcome.startswith("FAILED") for outcome in outcomes.values()))
