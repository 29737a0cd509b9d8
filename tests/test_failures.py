"""A failure names the cell's line, and loses nothing."""

import threading

import pytest


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("kept = 2\n\nvar s string = kept", "cell [2], line 3: cannot use kept"),
        ("func f() {\n\tkept.x()\n}", "cell [2], line 2: kept.x undefined"),
        ("kept = 2\nif kept > {", "cell [2], line 2: syntax error"),
        ("kept = 2\n}", "cell [2], line 2: syntax error: unexpected }"),
        ('kept = 2\nimport "no/such"', "cell [2], line 2: cannot import no/such"),
        ('import "-toolexec=x"', "is not the path of a package"),
        ("kept = 2\n1 << 100", "cell [2], line 2: cannot use 1 << 100"),
        ("kept = 2\nstrings.Nope()", "cell [2], line 2: undefined: strings.Nope"),
        ("kept = 2\n%wasm", "cell [2], line 2: %wasm: cells run in the kernel"),
        ("kept = 2\n%nope", "cell [2], line 2: %nope: unknown command"),
        ("kept = 2\n%%sh\necho", "%%sh must be the first line"),
    ],
)
def test_compile_error(shared_kernel, code, expected):
    shared_kernel.ok("kept := 1")
    run = shared_kernel.run_failing(code)
    error = run.error.replace(f"cell [{run.reply['execution_count']}]", "cell [2]")
    assert expected in error
    assert "ᐧ" not in error and "generated" not in error
    assert shared_kernel.ok("kept").result == "1"


def test_panic_names_each_cell_on_the_stack(kernel):
    kernel.ok("type box []int\n\nfunc (b box) at(i int) int {\n\treturn b[i]\n}")
    assert kernel.run_failing("before := 1\nafter := box{}.at(3)").error.splitlines() == [
        "Panic: runtime error: index out of range [3] with length 0",
        "  at cell [1], line 4, in box.at",
        "    return b[i]",
        "  at cell [2], line 2",
        "    after := box{}.at(3)",
    ]
    assert kernel.ok("before").result == "1"
    assert "undefined: after" in kernel.run_failing("after").error


def test_runaway_recursion_is_a_panic(kernel):
    kernel.ok("func depth(n int) int { if n == 0 { return 0 }; return 1 + depth(n-1) }\nkept := 1_000_000")
    assert "stack overflow\n  at cell [1], line 1, in depth" in kernel.run_failing("depth(-1)").error
    assert kernel.ok("depth(kept)").result == "1000000"


def test_a_failed_declaration_leaves_the_earlier_variable_in_use(shared_kernel):
    shared_kernel.ok("n := 7\nfunc show() string { return fmt.Sprint(n) }")
    assert "invalid syntax" in shared_kernel.run_failing('n := must(strconv.ParseBool("x"))').error
    assert shared_kernel.ok("show()").result == "7"


def test_an_error_from_the_last_call_fails_the_cell(shared_kernel):
    for code in ['os.Open("absent")', 'os.Remove("absent");']:
        assert "no such file" in shared_kernel.run_failing(code).error


@pytest.mark.parametrize(
    "start", ["go boom()", "var wg sync.WaitGroup\nwg.Go(boom)", "time.AfterFunc(0, boom);"]
)
def test_panic_in_a_goroutine(kernel, start):
    kernel.ok('kept := 1\nfunc boom() {\n\tpanic("bang")\n}')
    report = kernel.ok(start + "\ntime.Sleep(time.Second)").get_stream("stderr")
    assert "Panic in a goroutine: bang\n  at cell [1], line 3, in boom" in report
    assert kernel.ok("kept").result == "1"


@pytest.mark.parametrize(
    ("code", "stopped"),
    [("for {}", True), ("fib(200)", True), ("<-ctx.Done()", True), ("time.Sleep(time.Hour)", False)],
)
def test_interrupt(shared_kernel, code, stopped):
    shared_kernel.ok(
        "func fib(n int) int { if n < 2 { return n }; return fib(n-1) + fib(n-2) }\n"
        "ticks := make(chan int)\n"
        "go func() { for { select { case ticks <- 1: ; default: runtime.Gosched() } } }()"
    )
    run = shared_kernel.run_and_interrupt(code + '\nfmt.Println("continued")')
    assert run.reply["ename"] == "Interrupted"
    assert ("was stopped" in run.error) == stopped
    assert "continued" not in run.text
    assert "  at cell [" in run.error
    assert shared_kernel.ok("fib(10) + <-ticks").result == "56"


@pytest.mark.parametrize("suffix", ["", "\nfor {}"], ids=["interpreted", "compiled"])
def test_interrupt_names_cell_line_and_call(kernel, suffix):
    kernel.ok("func wait(input io.Reader) {\n\tbufio.NewReader(input).ReadString(0)\n}")
    trace = kernel.run("n := 1\nwait(os.Stdin)" + suffix, input_lines=[None]).error.splitlines()
    assert trace[-5].startswith("  at bufio.(*Reader).ReadString (bufio.go:")
    assert trace[-4:] == [
        "  at cell [1], line 2, in wait",
        "    bufio.NewReader(input).ReadString(0)",
        "  at cell [2], line 2",
        "    wait(os.Stdin)",
    ]


def test_crash_names_the_lost_variables_and_keeps_the_declarations(kernel):
    kernel.ok(
        "type T int\nfunc (t T) next() T { return t + 1 }\na, b := 1, 2\nfunc sum() int { return a + b }"
    )
    error = kernel.run_failing("syscall.Kill(os.Getpid(), syscall.SIGKILL)\nselect {}").error
    assert "signal: killed" in error and "these variables were lost: a, b" in error
    run = kernel.ok("T(1).next()")
    assert run.result == "2"
    assert "sum was not restored" in run.get_stream("stderr")
    assert kernel.ok("a, b := 3, 4\nsum()").result == "7"


def test_crash_reports_fatal_error(shared_kernel):
    error = shared_kernel.run_failing("var m sync.Mutex\nm.Unlock()").error
    assert "fatal error: sync: unlock of unlocked mutex" in error


@pytest.mark.parametrize(
    "code",
    ["%%\n<-wake\nwoke = true", "for range wake { woke = true }", "func() { if <-wake { woke = true } }()"],
)
def test_abandoned_cell_runs_no_code_when_unblocked(shared_kernel, code):
    shared_kernel.ok("wake, ended, woke := make(chan bool), make(chan bool), false")
    assert "was abandoned" in shared_kernel.run_and_interrupt("defer close(ended)\n" + code).error
    assert shared_kernel.ok("wake <- true\n<-ended\nwoke").result == "false"


@pytest.mark.parametrize("flood", ['fmt.Print(strings.Repeat("x", 1000))', 'gonbui.UpdateHTML("id", "x")'])
def test_unbounded_output_does_not_block_interrupt(kernel, flood):
    threading.Timer(3, kernel.manager.interrupt_kernel).start()
    assert kernel.run(f"for {{ {flood} }}").reply["ename"] == "Interrupted"
    assert kernel.ok("1").result == "1"
