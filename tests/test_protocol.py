"""The kernel as Jupyter sees it."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import zmq
from conftest import TIMEOUT, Kernel, wait_until
from jupyter_client.session import Session


def read_replies(kernel, count):
    return [kernel.client.get_shell_msg(timeout=TIMEOUT)["content"] for _ in range(count)]


def test_a_wrongly_signed_request_is_dropped(kernel):
    kernel.ok("runs := 0")
    socket = kernel.client.shell_channel.socket
    Session(key=b"not the key").send(socket, "execute_request", {"code": "runs++"})
    socket.send_multipart([b"not a message"])
    assert kernel.ok("runs").result == "0"


def test_heartbeat_and_control_answer_while_a_cell_runs(kernel):
    kernel.client.execute("for {}")
    heartbeat = kernel.manager.connect_hb()
    heartbeat.send(b"ping")
    assert heartbeat.poll(TIMEOUT * 1000, zmq.POLLIN) and heartbeat.recv() == b"ping"
    heartbeat.close()
    kernel.client.control_channel.send(kernel.client.session.msg("kernel_info_request"))
    info = kernel.client.get_control_msg(timeout=TIMEOUT)["content"]
    assert info["language_info"]["name"] == "go"


def test_cells_queued_behind_a_failure_do_not_run(kernel):
    for code in ['n := 1\ntime.Sleep(time.Second)\npanic("x")', "n = 2", "n = 3"]:
        kernel.client.execute(code)
    outcomes = [(reply["status"], reply["execution_count"]) for reply in read_replies(kernel, 3)]
    assert outcomes == [("error", 1), ("aborted", 1), ("aborted", 1)]
    run = kernel.ok("n")
    assert (run.result, run.reply["execution_count"]) == ("1", 2)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("ending", ["shutdown", "kill", "kill both"])
def test_processes_and_scratch_directory_are_removed(kernel, ending):
    run = kernel.ok(
        '!setsid sleep 1000 & echo $!\nchild := exec.Command("sleep", "1000")\nchild.Start()\n'
        'fmt.Println(child.Process.Pid, os.Getpid(), os.Getenv("DECODELAB_SCRATCH"))'
    )
    *pids, scratch = run.text.split(maxsplit=3)
    processes = [psutil.Process(int(pid)) for pid in pids]
    if ending == "shutdown":
        kernel.manager.shutdown_kernel()
    elif ending == "kill":
        os.kill(kernel.manager.provisioner.pid, signal.SIGKILL)
    else:
        processes[-1].suspend()
        os.kill(kernel.manager.provisioner.pid, signal.SIGKILL)
        wait_until(lambda: not kernel.manager.is_alive())
        with suppress(psutil.NoSuchProcess):
            processes[-1].kill()
        Kernel().close()
    wait_until(lambda: all(map(has_ended, processes)))
    assert not Path(scratch.strip()).exists()


def test_kernel_ends_with_a_killed_jupyter():
    script = (
        "from conftest import Kernel; k = Kernel(); print(k.manager.provisioner.pid, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parent, **pipes) as jupyter:
        process = psutil.Process(int(jupyter.stdout.readline()))
        jupyter.kill()
    wait_until(lambda: has_ended(process))


def test_concurrent_kernels_are_independent(kernel):
    kernel.ok("type T struct{ a int }\nx := T{1}")
    other = Kernel()
    assert other.ok('type T string\nx := T("other")\nx').result == "other"
    other.close()
    assert kernel.ok("x").result == "{a:1}"


def test_restart_clears_state(kernel):
    kernel.ok("x := 1")
    kernel.manager.restart_kernel()
    kernel.client.wait_for_ready(TIMEOUT)
    run = kernel.run_failing("x")
    assert "undefined: x" in run.error and run.reply["execution_count"] == 1


def test_without_stop_on_error_queued_cells_run(kernel):
    kernel.client.execute('time.Sleep(time.Second)\npanic("x")', stop_on_error=False)
    kernel.client.execute("1")
    assert [reply["status"] for reply in read_replies(kernel, 2)] == ["error", "ok"]


def test_user_expressions(kernel):
    values = kernel.ok("n := 2", user_expressions={"good": "n * 2", "bad": "m"}).reply["user_expressions"]
    assert values["good"]["data"] == {"text/plain": "4"}
    assert "undefined: m" in values["bad"]["evalue"]


def test_silent_request_is_not_the_parent_of_later_output(kernel, tmp_path):
    parent = kernel.client.execute(
        'go func() { for { if _, err := os.Stat("go"); err == nil { fmt.Print("later"); return }; '
        "time.Sleep(time.Millisecond) } }()",
        reply=True,
        timeout=TIMEOUT,
    )["parent_header"]["msg_id"]
    assert kernel.ok('fmt.Print("hidden")', silent=True).text == ""
    (tmp_path / "go").touch()
    while (message := kernel.client.get_iopub_msg(timeout=TIMEOUT))["msg_type"] != "stream":
        pass
    assert (message["content"]["text"], message["parent_header"]["msg_id"]) == ("later", parent)


def test_busy_cell_requests_no_input(shared_kernel):
    shared_kernel.ok(
        "for range 8 * runtime.NumCPU() { go func() { for end := time.Now().Add(3 * time.Second); "
        "time.Now().Before(end); {} }() }"
    )
    for _ in range(5):
        assert shared_kernel.ok('must(engine.Load(ctx, "reference")).Close()', input_lines=[""]).prompts == []


def test_reading_standard_input_prompts(kernel):
    kernel.ok("lines := bufio.NewReader(os.Stdin)")
    run = kernel.ok(
        "a, _ := lines.ReadString(10)\nb, _ := lines.ReadString(10)\na + b", input_lines=["é", "2"]
    )
    assert (run.result, len(run.prompts)) == ("é\n2\n", 2)
    assert kernel.ok("string(must(io.ReadAll(lines)))", input_lines=["x", "\x04"]).result == "x\n"
    assert kernel.run("lines.ReadString(10)", allow_stdin=False).reply["evalue"] == "EOF"
    assert "was stopped" in kernel.run("lines.ReadString(10)", input_lines=[None]).error

    run = kernel.ok('gonbui.RequestInput("Pin:", true)\nvar pin int\nfmt.Scan(&pin)\npin', input_lines=["12"])
    assert (run.result, run.prompts) == ("12", [{"prompt": "Pin:", "password": True}])


def test_comm_messages_are_delivered_while_a_cell_runs(kernel):
    def send(kind, **content):
        kernel.client.shell_channel.send(kernel.client.session.msg(kind, content))

    def emulate_front_end(message):
        content = message["content"]
        if "<script>" in content.get("data", {}).get("text/html", ""):
            send("comm_open", comm_id="page", target_name="gonb_comm", data={})
        elif message["msg_type"] == "comm_msg" and content["data"]["address"] == "#heartbeat/ping":
            send("comm_msg", comm_id="page", data={"address": "#heartbeat/pong", "value": True})
        elif message["msg_type"] == "comm_msg" and content["data"]["address"] == "out":
            send("comm_msg", comm_id="page", data={"address": "nobody listens", "value": 1})
            send("comm_msg", comm_id="page", data={"address": "in", "value": [content["data"]["value"], 2]})

    first = kernel.ok(
        'in := comms.Listen[[]float64]("in")\ncomms.Send("out", 0)\n<-in.C', on_output=emulate_front_end
    )
    second = kernel.ok('comms.Send("out", 1)\n<-in.C', on_output=emulate_front_end)
    assert (first.result, second.result, second.filter_messages("display_data")) == ("[0 2]", "[1 2]", [])
    info = kernel.client.comm_info(reply=True, timeout=TIMEOUT)["content"]
    assert info["comms"] == {"page": {"target_name": "gonb_comm"}}

    send("comm_open", comm_id="other", target_name="jupyter.widget", data={})
    while (message := kernel.client.get_iopub_msg(timeout=TIMEOUT))["msg_type"] != "comm_close":
        pass
    assert message["content"]["comm_id"] == "other"
