"""The binary that `make setup` built, and a real Jupyter client on the kernel that it registered."""

import json
import os
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

TIMEOUT = 300  # a package's first import compiles it
BINARY = Path(__file__).parents[1] / "bin/decodelab"
EXECUTION_MODES = {"interpreted": {}, "compiled": {"DECODELAB_COMPILE_ALL": "1"}}


def decodelab(*args, status=0, **options):
    done = subprocess.run([BINARY, *map(str, args)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def processes_in(run_file):
    return [json.loads(line) for line in run_file.read_text().splitlines()[1:]]


@dataclass
class Run:
    reply: dict = field(default_factory=dict)
    messages: list = field(default_factory=list)  # (type, content), in order
    prompts: list = field(default_factory=list)

    def filter_messages(self, message_type):
        return [content for sent, content in self.messages if sent == message_type]

    def get_stream(self, name):
        return "".join(c["text"] for c in self.filter_messages("stream") if c["name"] == name)

    @property
    def result(self):
        return "".join(c["data"]["text/plain"] for c in self.filter_messages("execute_result"))

    @property
    def error(self):
        return "\n".join(line for c in self.filter_messages("error") for line in c["traceback"])

    @property
    def text(self):
        return self.get_stream("stdout") + self.result


class Kernel:
    def __init__(self, **options):
        self.manager, self.client = start_new_kernel(kernel_name="decodelab", **options)

    def run(self, code, on_output=None, input_lines=(), metadata=None, **options):
        """Each prompt consumes one of input_lines; None interrupts instead.

        metadata is that of the request, in which JupyterLab sends cellId and deletedCells.
        """
        run = Run()
        lines = iter(input_lines)

        def reply_to_prompt(message):
            run.prompts.append(message["content"])
            if (line := next(lines)) is None:
                self.manager.interrupt_kernel()
            else:
                self.client.input(line)

        def record_output(message):
            run.messages.append((message["msg_type"], message["content"]))
            if on_output:
                on_output(message)

        self.client.session.metadata = metadata or {}
        options = {"output_hook": record_output, "stdin_hook": reply_to_prompt, "timeout": TIMEOUT, **options}
        run.reply = self.client.execute_interactive(code, **options)["content"]
        return run

    def ok(self, code, **options):
        run = self.run(code, **options)
        assert run.reply["status"] == "ok", f"{code}\n{run.error}"
        return run

    def run_failing(self, code, **options):
        run = self.run(code, **options)
        assert run.reply["status"] == "error", f"{code}\n{run.text}"
        return run

    def run_and_interrupt(self, code):
        """Interrupts the code once it has started."""

        def interrupt(message):
            if message["content"].get("text") == "started\n":
                self.manager.interrupt_kernel()

        return self.run('fmt.Println("started")\n' + code, interrupt)

    def query_at_cursor(self, request, code):
        """The cursor is at ‸, or else at the end."""
        cursor = code.index("‸") if "‸" in code else len(code)
        return getattr(self.client, request)(code.replace("‸", ""), cursor, reply=True, timeout=TIMEOUT)[
            "content"
        ]

    def close(self):
        self.client.stop_channels()
        if self.manager.has_kernel:
            self.manager.shutdown_kernel()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def kernel(tmp_path):
    """A new kernel, for tests that depend on execution counts, the working directory or the process."""
    kernel = Kernel(cwd=tmp_path)
    yield kernel
    kernel.close()


@pytest.fixture(scope="session")
def shared_kernels(tmp_path_factory):
    """One kernel for each execution mode. A test starts with %reset."""
    directory = tmp_path_factory.mktemp("shared")
    kernels = {mode: Kernel(cwd=directory, env=os.environ | env) for mode, env in EXECUTION_MODES.items()}
    yield kernels
    for kernel in kernels.values():
        kernel.close()


@pytest.fixture
def shared_kernel(shared_kernels):
    kernel = shared_kernels["interpreted"]
    kernel.ok("%reset")
    return kernel
