"""After cells are edited, deleted and run again, the kernel's state is what the visible cells declare."""

import os
import random

import pytest


def run_cell(kernel, cell_id, code, deleted=()):
    return kernel.run(code, metadata={"cellId": cell_id, "deletedCells": list(deleted)})


def test_deleted_method_leaves_stored_values(shared_kernel):
    run_cell(shared_kernel, "type", 'type T struct{ n int }\nfunc (T) String() string { return "old" }')
    run_cell(shared_kernel, "value", "var stored any = T{1}")
    assert "removed T.String" in run_cell(shared_kernel, "type", "type T struct{ n int }").get_stream(
        "stderr"
    )
    assert run_cell(shared_kernel, "show", "fmt.Sprint(stored, T{2})").result == "{1} {2}"


def test_deleting_a_cell_restores_the_declaration_that_it_shadowed(shared_kernel):
    run_cell(shared_kernel, "first", "func f() int { return 1 }\nx := 1\ncall := func() int { return f() }")
    run_cell(shared_kernel, "second", 'func f() int { return 2 }\nx := "two"')
    assert run_cell(shared_kernel, "show", "fmt.Sprint(f(), call(), x)", deleted=["second"]).result == "1 1 1"


def test_value_of_a_removed_variable_is_collected(shared_kernel):
    run_cell(shared_kernel, "flag", "collected := make(chan bool, 1)")
    cleanup = "runtime.AddCleanup(buffer, func(c chan bool) { c <- true }, collected);"
    run_cell(shared_kernel, "buffer", "buffer := new([1 << 20]byte)\n" + cleanup)
    run_cell(shared_kernel, "buffer", "")
    assert run_cell(shared_kernel, "wait", "runtime.GC()\n<-collected").result == "true"


# The cells of a notebook in order, each with its possible versions. A cell may also be deleted.
VERSIONS = [
    ["const size = 1", "const size = 2", "const size = 3\nfunc scale() int { return 100 }"],
    [
        "type Base struct{}\nfunc (Base) Tokens() int { return 128 }\ntype Run struct{ Base; n int }",
        "type Base struct{}\nfunc (Base) Tokens() int { return 64 }\ntype Run struct{ Base; n int }\n"
        "func (Run) Tokens() int { return 8 }",
        "type Base struct{}\nfunc (Base) Tokens() int { return 32 }\ntype Run struct{ Base; count int }",
    ],
    [
        'func (r Run) String() string { return fmt.Sprint("run", r.n) }',
        "func scale() int { return size }",
        "",
    ],
    ["rate := 2", "rate := 2.5", "func scale() int { return -1 }\nrate := size"],
    ["func total() int { return Run{}.Tokens() * scale() }", "total := func() int { return 10 * size }"],
]
PROBES = ["fmt.Sprint(Run{}, Run{}.Tokens())", "scale()", "rate", "total()"]


def run_all(kernel, notebook, deleted=()):
    """Runs the cells until one fails, like Run All, and then the probes. Returns what each showed."""
    for cell_id, code in filter(None, notebook):
        run = run_cell(kernel, cell_id, code, deleted)
        deleted = ()
        if run.error:
            return [f"{code} failed"]
    runs = [run_cell(kernel, "probe", probe, deleted) for probe in PROBES]
    return [(run.reply["status"], run.result) for run in runs]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 1))))
def test_random_edits_match_a_fresh_kernel(shared_kernel, seed):
    source = random.Random(seed)
    notebook = [(f"initial-{index}", versions[0]) for index, versions in enumerate(VERSIONS)]
    run_all(shared_kernel, notebook)
    deleted = []
    for step in range(12):
        index = source.randrange(len(notebook))
        if notebook[index] and index > 1 and source.random() < 0.25:
            deleted.append(notebook[index][0])
            notebook[index] = None
            continue
        cell_id = notebook[index][0] if notebook[index] else f"added-{step}"
        notebook[index] = (cell_id, source.choice(VERSIONS[index]))
        run_cell(shared_kernel, *notebook[index], deleted)
        deleted = []
    edited = run_all(shared_kernel, notebook, deleted)
    shared_kernel.ok("%reset")
    assert edited == run_all(shared_kernel, notebook), notebook
