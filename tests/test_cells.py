"""Cell semantics. The expected output is that of the same Go code as one program."""

import json
import threading
from pathlib import Path

import pytest

REPORTED = json.loads(Path(__file__).with_name("kernel-cases.json").read_text())


def run_in_both_modes(kernels, run_case):
    """Repeats run_case with the interpreter disabled, unless it compiled every cell the first time."""
    for kernel in kernels.values():
        kernel.ok("%reset")
        was_interpreted = False

        def run_cell(code, kernel=kernel, **options):
            nonlocal was_interpreted
            run = kernel.run("%time\n" + code, **options)
            timing = [content for content in run.filter_messages("stream") if content["name"] == "stdout"][-1]
            was_interpreted |= timing["text"].endswith("to prepare\n")
            timing["text"] = timing["text"].rpartition("took ")[0]
            return run

        run_case(kernel, run_cell)
        if not was_interpreted:
            break


@pytest.mark.parametrize("case", REPORTED, ids=lambda case: case["name"])
def test_reported_cases(shared_kernels, case):
    def run_case(kernel, run_cell):
        for cell in case["cells"]:
            if cell.get("request") == "complete":
                assert cell["expect_contains"] in kernel.query_at_cursor("complete", cell["code"])["matches"]
                continue
            if "interrupt_after_ms" in cell:
                threading.Timer(cell["interrupt_after_ms"] / 1000, kernel.manager.interrupt_kernel).start()
            run = run_cell(cell["code"], input_lines=cell.get("stdin", ()))
            assert run.reply["status"] == ("error" if cell.get("expect_error") else "ok"), run.error
            assert cell.get("expect_contains", "") in run.text

    run_in_both_modes(shared_kernels, run_case)


# Each case is cells in order. A pair is a cell and all that it must print and display.
CASES = {
    "an initializer runs once": [
        ('var start = func() int { fmt.Print("init"); return 7 }()', "init"),
        ("start++; start", "8"),
        "var start int",
        ("start", "0"),
    ],
    "another type makes another variable": [
        "x := 5\nold := func() int { return x }",
        'x := strconv.Itoa(x) + "!"\nx := x + "?"',
        ("fmt.Sprint(old(), x)", "55!?"),
    ],
    ":= within a cell is Go's": [("var f float64\nf, n := 1, 2\nf / 4 * float64(n)", "0.5")],
    "a cell run again keeps values in interfaces": [
        "type shape interface{ area() int }\ntype sq struct{ s int }\nfunc (q sq) area() int { return q.s }",
        "shapes := []shape{sq{3}}",
        "type shape interface {\n\tarea() int // now right\n}\ntype sq struct{ s int }\n"
        "func (q sq) area() int { return q.s * q.s }",
        ("_, is := shapes[0].(sq)\nfmt.Sprint(shapes[0].area(), is)", "9 true"),
    ],
    "values in interfaces gain their type's methods": [
        'type P struct{ n int }\ntype oops struct{}\nfunc (oops) Error() string { return "oops" }\n'
        "type holder struct{ v any; self *holder }\n"
        "var one any = P{1}\nall := []any{&P{2}, []P{{3}}, holder{v: P{4}}}\n"
        'byName := map[string]any{"a": P{5}}\n'
        'ring := &holder{v: P{6}}\nring.self = ring\nwrapped := fmt.Errorf("a: %w", oops{})',
        'func (p P) String() string { return fmt.Sprint("P", p.n) }\nfunc (oops) Code() int { return 7 }',
        ("fmt.Sprint(one, all[:2], byName, one == P{1})", "P1 [P2 [P3]] map[a:P5] true"),
        ("fmt.Sprint(all[2].(holder).v.(P), ring.self.v.(fmt.Stringer))", "P4 P6"),
        ("var o oops\nfmt.Sprint(errors.As(wrapped, &o), o.Code())", "true 7"),
    ],
    "a library's unexported types": [
        "order := binary.BigEndian\nfunc read() uint16 { return order.Uint16([]byte{1, 0}) }",
        ("order := binary.BigEndian\nfmt.Sprint(read(), (&order).String())", "256BigEndian"),
    ],
    "dot imports": [
        'import . "strings"\ntype text struct{ Builder }',
        ('var t text\nt.Builder.WriteString(ToUpper("a"))\nstrings.Repeat(t.String(), 2)', "AA"),
    ],
    "statements that end a function": [
        "func f(c chan int) int {\n\tif v, ok := <-c; ok { return v } else { panic(fmt.Sprint(v)) }\n}\n"
        "func g(c chan int) int {\n\tselect { case v := <-c: return v }\n}",
        ("c := make(chan int, 2)\nc <- 1; c <- 2\nf(c) + g(c)", "3"),
    ],
    "errors.As across cells": [
        'type oops struct{ code int }\nfunc (o *oops) Error() string { return "oops" }\n'
        'wrapped := fmt.Errorf("a: %w", &oops{4})',
        ("var o *oops\nfmt.Sprint(errors.As(wrapped, &o), o.code)", "true 4"),
    ],
    "declarations follow a redefinition": [
        "const n = 2\ntype P struct{ x int }",
        "type grid [n]P\nfunc (p P) twice() int { return n * p.x }\nfunc size() int { return len(grid{}) }",
        "const n = 3\ntype P struct{ x, y int }",
        ('fmt.Printf("%T %d %d %+v", P{}, size(), P{1, 2}.twice(), grid{}[2])', "main.P 3 3 {x:0 y:0}"),
    ],
    "a function follows a variable of a new type": [
        "rate := 2\nfunc show() string { return fmt.Sprint(rate) }",
        "rate := 2.5",
        ("show()", "2.5"),
    ],
    "a closure sees a redefined function": [
        "func f(a int) int { return a }\ng := func() int { return f(1) }",
        "func f(renamed int) int { return -renamed }",
        ("g()", "-1"),
    ],
    "a redefined generic function": [
        "calls := 0\nfunc id[T any](v T) T { calls++; return v }\nfunc use() int { return id(1) }",
        ("use()", "1"),
        "func id[T any](v T) (zero T) { calls += 10; return }",
        ("fmt.Sprint(use(), calls)", "0 11"),
    ],
    "embedding": [
        "type Base struct{ ID int }\ntype Item struct{ Base; name string }\nitem := Item{Base: Base{ID: 3}}",
        "func (b Base) Double() int { return 2 * b.ID }",
        ('fmt.Printf("%d %d %+v", item.Double(), item.Base.ID, item)', "6 3 {Base:{ID:3} name:}"),
    ],
    "local types of one name are distinct": [
        ('{ type row struct{ A int }; fmt.Printf("%+v", row{1}) }', "{A:1}"),
        ('{ type row struct{ B, C string }; fmt.Printf("%+v", row{"x", "y"}) }', "{B:x C:y}"),
    ],
    "static data is distinct": [
        ("a := []int{1, 2, 3, 4, 5}\na", "[1 2 3 4 5]"),
        ("b := []int{6, 7, 8, 9, 0}\nfmt.Sprint(a, b)", "[1 2 3 4 5] [6 7 8 9 0]"),
    ],
    "variables survive collection": [
        "type node struct{ next *node; n int }\nvar list *node\n"
        "for i := range 1000 { list = &node{list, i} }",
        "for range 20 { _ = make([]*node, 1<<18); runtime.GC() }",
        ("sum := 0\nfor n := list; n != nil; n = n.next { sum += n.n }\nsum", "499500"),
    ],
    "a deferred method recovers": [
        "type guard struct{ got any }\nfunc (g *guard) catch() { g.got = recover() }",
        ('g := &guard{}\nfunc() { defer g.catch(); panic("x") }()\ng.got', "x"),
    ],
    "variadic and nameless receivers": [
        "type calc struct{}\nfunc (calc) sum(xs ...int) (t int) { for _, x := range xs { t += x }; return }",
        ("add := calc{}.sum\nadd(1, 2, 3)", "6"),
    ],
    "constants": [
        "type level uint8\nconst (\n\tlow level = iota + 1\n\thigh\n)\n"
        "const r, z, ok, w, tiny = 'a', 1 + 2i, 1 < 2, 2.0, -1e-3",
        (
            'fmt.Printf("%T %v %T %v %v %T %v", high, high, r, z, ok, w, tiny)',
            "main.level 2 int32 (1+2i) true float64 -0.001",
        ),
    ],
    "a file's order of initialization": [
        (
            "package main\nvar a = twice()\nvar b = 21\nfunc twice() int { return 2 * b }\n"
            'func init() { fmt.Print("init ") }\nfunc main() { fmt.Print(a) }',
            "init 42",
        ),
    ],
    "unused names": [
        (
            'import "os"\nfunc f(v any, c chan int) {\n\tx := 1\n\tvar y, z int\n\tfor i, e := range "a" {}\n'
            "\tif k := 1; true {}\n\tswitch t := v.(type) { case int: }\n\tswitch u := 1; {default:}\n"
            "\tselect { case m, ok := <-c: ; default: }\n}\nf(1, nil)\n1",
            "1",
        ),
    ],
    "names of builtins and packages": [
        "func biggest[T cmp.Ordered](a, b T) T { return max(a, b) }",
        'max, path := 3, "p"\nlist := list.New()',
        "list := list.New()",
        ("fmt.Sprint(biggest(max, 4), path, list.Len())", "4p0"),
    ],
    "packages of one name": [("rand.Intn(1)", "0"), ("rand.IntN(1)", "0"), ("len(rand.Text())", "26")],
    "every kind of type": [
        'v := map[[2]byte]struct{ A chan<- func(...int) error `k:"v"`; io.Reader }{}\n'
        "var p unsafe.Pointer\nseq := slices.Values([]time.Month{3})\nvar i interface{ m(<-chan int) }",
        ("fmt.Sprint(len(v), p, slices.Collect(seq), i)", "0 <nil> [March] <nil>"),
    ],
    "go evaluates its operands immediately": [
        "func send[T any](c chan T, v T) { c <- v }",
        ("c, n := make(chan int), 1\ngo send(c, n)\nn = 2\n<-c", "1"),
    ],
    "the last expression": [
        ("1 + 1;", ""),
        ('strconv.Atoi("12")', "12"),
        ('strings.Cut("a=b", "=")', "a b true"),
        ('e := errors.New("a value")\ne', "a value"),
        ('os.Chdir(".")', ""),
        ("// a comment", ""),
        ("os.Exit(0)\n1", ""),
    ],
    "generic values and library containers gain methods": [
        "type Box[T any] struct{ v T }\ntype P struct{}\nvar one any = Box[int]{1}\n"
        "var table sync.Map\ntable.Store(1, P{})\nvar latest atomic.Value\nlatest.Store(P{})",
        'func (b Box[T]) String() string { return "box" }\nfunc (P) String() string { return "P" }',
        ("stored, _ := table.Load(1)\nfmt.Sprint(one, stored, latest.Load())", "box P P"),
    ],
    "map values gain methods while a goroutine runs": [
        "type P struct{}\nstop := make(chan int)\ngo func() { <-stop }()\n"
        "private, shared := map[int]any{1: P{}}, map[int]any{1: P{}}\nread := func() { _ = shared }",
        ('func (P) String() string { return "P" }\nprivate', "map[1:P]"),
        "close(stop)\ntime.Sleep(time.Second)",
        ("shared", "map[1:P]"),
    ],
    "a variable named ctx is not passed as a context": [
        "ctx := 4096",
        ('m := must(engine.Load(ctx, "reference"))\nfmt.Sprint(ctx, ctx.Err())', "4096 <nil>"),
    ],
    "a derived context is local to its cell": [
        "ctx, cancel := context.WithCancel(ctx)\ncancel()",
        ("ctx.Err() == nil", "true"),
    ],
}
CASES_WITH_NOTES = {"another type makes another variable", "map values gain methods while a goroutine runs"}


@pytest.mark.parametrize("name", CASES)
def test_state(shared_kernels, name):
    def run_case(_, run_cell):
        for cell in CASES[name]:
            code, expected = cell if isinstance(cell, tuple) else (cell, "")
            run = run_cell(code)
            stderr = run.get_stream("stderr")
            assert (run.text, run.error) == (expected, ""), code
            assert stderr == "" or name in CASES_WITH_NOTES, code

    run_in_both_modes(shared_kernels, run_case)


def test_failed_replay_prints_note(shared_kernel):
    shared_kernel.ok("type T struct{ a int }\nfunc get(t T) int { return t.a }\nold := T{4}")
    assert "get keeps using the earlier definitions" in shared_kernel.ok("type T struct{ b int }").get_stream(
        "stderr"
    )
    assert shared_kernel.ok("get(old)").result == "4"
    assert "T (as defined earlier)" in shared_kernel.run_failing("get(T{})").error


def test_variable_of_unnameable_type_prints_note(shared_kernel):
    shared_kernel.ok("order := 1\nfunc twice[T any](v T) []T { return []T{v, v} }")
    run = shared_kernel.ok("order := twice(binary.BigEndian)\nlen(order)")
    assert run.result == "2"
    assert "order lasts only for this cell" in run.get_stream("stderr")
    assert "undefined: order" in shared_kernel.run_failing("order").error


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ('n, err := strconv.Atoi("x")\nn', [1]),
        ('_, err := strconv.Atoi("x")\n_, err = strconv.Atoi("y")\nerr != nil', [1]),
        ('var err error\nfor range 3 {\n\t_, err = strconv.Atoi("x")\n}', [3]),
        ('%%\n_, err := strconv.Atoi("x")', [2]),
        ('n, err := strconv.Atoi("1")', []),
        ('_, err := strconv.Atoi("x")\nerr = errors.Join(err)\nif err != nil {}', []),
        ('var err error\nif true { _, err = strconv.Atoi("x") } else { err = nil }\n_ = err', []),
    ],
)
def test_unchecked_error_prints_warning(shared_kernel, code, lines):
    run = shared_kernel.ok(code)
    warnings = run.get_stream("stderr").splitlines()
    assert [w.split(": strconv.Atoi")[0] for w in warnings] == [
        f"warning: cell [{run.reply['execution_count']}], line {line}: err is never read, and is"
        for line in lines
    ]
