"""Experiments on real munged, slurmctld and slurmd, which serve only loopback."""

import getpass
import json
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from conftest import BINARY, Kernel, decodelab, processes_in, wait_until

pytestmark = pytest.mark.slurm

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={directory}/munge.socket
StateSaveLocation={directory}
SlurmdSpoolDir={directory}/spool
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MaxArraySize=3
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def run_slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def list_job_states():
    return run_slurm("squeue", "--noheader", "--array", "--format=%T")


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        directory = Path(name)
        host = socket.gethostname().split(".")[0]
        ports = [find_free_port(), find_free_port()]
        config = CONFIG.format(directory=directory, host=host, ports=ports, user=getpass.getuser())
        (directory / "slurm.conf").write_text(config)
        (directory / "munge.key-file").touch(0o600)
        (directory / "munge.key-file").write_bytes(os.urandom(128))
        patch.setenv("SLURM_CONF", str(directory / "slurm.conf"))
        files = [
            f"--{kind}={directory}/munge.{kind}" for kind in ("socket", "key-file", "pid-file", "seed-file")
        ]
        daemons = [subprocess.Popen(["/usr/sbin/munged", "--foreground", "--force", *files])]
        try:
            wait_until((directory / "munge.socket").exists)
            daemons.append(subprocess.Popen(["/usr/sbin/slurmctld", "-D", "-i"]))
            daemons.append(subprocess.Popen(["/usr/sbin/slurmd", "-D", "-N", "localhost"]))

            def is_up():
                assert all(daemon.poll() is None for daemon in daemons)
                return run_slurm("sinfo", "--noheader", "--format=%t") == ["idle"]

            wait_until(is_up)
            yield
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


def test_a_paired_sweep_larger_than_an_array(tmp_path):
    runs = tmp_path / "50% of $x; it's.jsonl"
    flags = "bench paired --model reference --device cpu --baseline=--stepwise --pairs 4 --slurm".split()
    decodelab(*flags, *"--batch 1,2 --context 8,500 --new-tokens 8 --out".split(), runs, cwd=tmp_path)
    comparisons = json.loads(decodelab("compare", runs, "--json").stdout)
    by_profile = {(c["profile"]["batch"], c["profile"]["context"]): c for c in comparisons}
    for batch in (1, 2):
        assert by_profile[batch, 8]["pairs"] == 4
        assert "context of 96" in by_profile[batch, 500]["caveat"]
        processes = [p for p in processes_in(runs) if p["profile"] == {"batch": batch, "context": 8}]
        assert "".join(p["arm"][0] for p in processes) == "bccbcbbc"
    assert list(tmp_path.iterdir()) == [runs]


# Each process logs its task, and from the second pair on waits for the file "go".
WAITING_SCRIPT = (
    "echo {batch}:$SLURM_ARRAY_TASK_ID >> log{batch}; "
    "while [ $(wc -l < log{batch}) -gt 3 -a ! -e go ]; do sleep 0.1; done; echo BenchmarkA 1 5 ns/op"
)
ARMS = [f"--{arm}=sh -c '{WAITING_SCRIPT}'" for arm in ("baseline", "candidate")]
PAIRED = [*"bench paired --batch 1,2,3 --pairs 2 --slurm --out runs.jsonl".split(), *ARMS]


def read_log(directory, batch):
    file = directory / f"log{batch}"
    return file.read_text().split() if file.exists() else []


def start_experiment(directory):
    """Returns when two tasks wait in the middle of a pair, and the third for a core."""
    experiment = subprocess.Popen([BINARY, *PAIRED], cwd=directory, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: len(read_log(directory, 1)) == len(read_log(directory, 2)) == 4)
    return experiment


def finish_experiment(directory):
    (directory / "go").touch()
    decodelab(*PAIRED, cwd=directory)
    trials = [(p["profile"]["batch"], p["pair"], p["arm"]) for p in processes_in(directory / "runs.jsonl")]
    assert len(trials) == len(set(trials)) == 12


def test_an_interrupt_cancels_the_jobs_and_keeps_complete_pairs(tmp_path):
    experiment = start_experiment(tmp_path)
    experiment.send_signal(signal.SIGINT)
    experiment.communicate()
    wait_until(lambda: not list_job_states())
    assert [p["pair"] for p in processes_in(tmp_path / "runs.jsonl")] == ["0"] * 4
    assert read_log(tmp_path, 3) == []
    finish_experiment(tmp_path)


def test_the_jobs_of_a_killed_experiment_are_collected(tmp_path):
    experiment = start_experiment(tmp_path)
    experiment.kill()
    experiment.communicate()
    finish_experiment(tmp_path)
    for task, batch in enumerate([1, 2, 3]):
        assert read_log(tmp_path, batch) == [f"{batch}:{task}"] * 4


def test_a_canceled_task_is_reported_and_the_others_continue(tmp_path):
    experiment = start_experiment(tmp_path)
    run_slurm("scancel", run_slurm("squeue", "--noheader", "--states=running", "--format=%i")[0])
    wait_until(lambda: read_log(tmp_path, 3))
    (tmp_path / "go").touch()
    stderr = experiment.communicate()[1]
    assert "1 of the tasks did not finish" in stderr and "CANCELLED" in stderr
    assert len(processes_in(tmp_path / "runs.jsonl")) == 10
    finish_experiment(tmp_path)


def test_rejected_sbatch_options(tmp_path):
    stderr = decodelab(*PAIRED, "--sbatch=--partition=none", cwd=tmp_path, status=1).stderr
    assert "nvalid partition" in stderr
    assert "SLURM_CLUSTERS" in decodelab(*PAIRED, "--sbatch=-Mother", cwd=tmp_path, status=1).stderr
    environment = os.environ | {"SBATCH_CLUSTERS": "other"}
    assert "SBATCH_CLUSTERS=other" in decodelab(*PAIRED, cwd=tmp_path, env=environment, status=1).stderr


@pytest.mark.parametrize(
    ("flags", "expected_cpus"),
    [("--threads 2", "2"), ("--threads 1", "1"), ("--threads 2 --sbatch=-c1", "1")],
)
def test_a_cpu_run_requests_its_threads(tmp_path, flags, expected_cpus):
    wrapper = tmp_path / "node.sh"
    wrapper.write_text(f'#!/bin/sh\necho $SLURM_CPUS_PER_TASK > cpus\nexec "{BINARY}" "$@"\n')
    wrapper.chmod(0o700)
    sweep = "bench sweep --model reference --device cpu --context 8 --out runs.jsonl --node-binary ./node.sh"
    decodelab(*sweep.split(), *flags.split(), cwd=tmp_path)
    assert (tmp_path / "cpus").read_text().strip() == expected_cpus


def test_a_sweep_from_a_notebook(tmp_path):
    kernel = Kernel(cwd=tmp_path)
    try:
        kernel.ok(
            "plan := bench.Grid{Batches: []int{1, 2}, Contexts: []int{8}}.Plan()\n"
            'plan.File, plan.Slurm = "runs.jsonl", &bench.Slurm{MaxRunning: 1}\n'
            'bench.Sweep(ctx, engine.Config{Model: "reference"}, plan)'
        )
    finally:
        kernel.close()
    assert [len(p["calls"]) for p in processes_in(tmp_path / "runs.jsonl")] == [3, 3]
