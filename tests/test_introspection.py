"""Completion and documentation, in cells that are being edited. ‸ is the cursor."""

import pytest
from conftest import Kernel


@pytest.fixture(scope="module")
def kernel():
    kernel = Kernel()
    kernel.ok("""
        type base struct{ weight int }
        func (b *base) weigh() int { return b.weight }
        // crate is what we ship.
        type crate struct{ base; label string; sync.Mutex }
        // pack fills a crate.
        func pack(items int) *crate { return nil }
        boxes, géant := []crate{{}}, 1
        model := must(engine.Load(ctx, "reference"))
        table := frame.New([]string{"model", "mode", "tokens per s"}, [][]any{{"a", "b", 1}})""")
    yield kernel
    kernel.close()


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("boxe", "boxes"),
        ('"é世😀" + gé', "géant"),
        ("boxes[0].wei", "weigh weight"),
        ("pack(1).", "Lock Mutex TryLock Unlock base label weigh weight"),
        ("model.Gen", "Generate"),
        ("model.tok", ""),
        ("engine.Config{Model: `a`, NoW", "NoWeights"),
        ("engine.Request{Rows: []engine.Row{{MaxN", "MaxNewTokens"),
        ("strconv.ato", "Atoi"),
        ("strco", "strconv"),
        ("fallt", "fallthrough"),
        ("for _, b := range boxes {\n\tif len(b.lab", "label"),
        ("for i := range pack(1).wei", "weigh weight"),
        ("switch {\ncase boxes[0].lab", "label"),
        ("defer model.Clo", "Close"),
        ("if ok := model.Clo", "Close"),
        ("func f(reader *bufio.Reader) {\n\tgo func() { reader.ReadSt", "ReadString"),
        ("func f(c cra", "crate"),
        ("fresh := time.Now()\nfunc f() { fresh.UnixN", "UnixNano"),
        ("x := := oops\nfresh := time.Now()\nfresh.UnixN", "UnixNano"),
        ("lat‸()\nfunc later() {}", "later"),
        ("fmt.Println(model.Inf‸, 1)\nthis is not Go", "Info"),
        ("{ inner := 1 }\ninne", ""),
        ("afte‸\nafterwards := 1", ""),
        ("!ls '\n%%\nlocal := 1\nloca", "local"),
        ('import str "strings"\nstr.ToUpperS', "ToUpperSpecial"),
        ('"boxe', ""),
        ('table.Where("mod', "model mode"),
        ('x := table.Head(1).\n\tSelect("model", "tokens p‸")', "tokens per s"),
        ('table.Sort("-mode', "model mode"),
        ('fmt.Sprint(table, "', "model mode tokens per s"),
        ('model.Complete(ctx, "mod', ""),
        ("// boxe", ""),
        ("%with", "%with_inputs %with_password"),
    ],
)
def test_completion(kernel, code, expected):
    reply = kernel.query_at_cursor("complete", code)
    assert " ".join(reply["matches"]) == expected
    before = code.split("‸")[0]
    assert reply["cursor_end"] == len(before)
    assert all(
        match.lower().startswith(before[reply["cursor_start"] :].lower()) for match in reply["matches"]
    )


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("mod‸el.Info()", ["var model *engine.Model", "Model is "]),
        ("if model.Info().NoWeights", ["field NoWeights bool", "random"]),
        ("x := engine.Request{TopK‸: ", ["field TopK int"]),
        ("strin‸gs.", ["package strings", "Package strings implements"]),
        ("bench", ["Package bench "]),
        ('strings.Cut("a", ', ["func strings.Cut(s string, sep string)", "Cut slices s"]),
        ("time.Now().Add", ["Add returns the time"]),
        ("pack(", ["func pack(items int) *crate", "pack fills a crate."]),
        ("var c crate", ["type crate struct{ base;", "crate is what we ship."]),
        ("boxes[0].weigh", ["func (b *base) weigh() int"]),
        ("// the answer\nanswer := 42.0\nanswer", ["var answer float64", "the answer"]),
        ("engine.Config", ["struct {\n", "    NoWeights bool\n", "    // "]),
        ("frame.Frame", ["Methods:", "    Head(n int) Frame\n"]),
        ("plots", ["Functions:", "    Throughput(", "Types:", "    Figure\n"]),
        ("must", ["fails the cell"]),
        ("%capture", ["Copies the cell's output"]),
    ],
)
def test_documentation(kernel, code, expected):
    text = kernel.query_at_cursor("inspect", code)["data"]["text/plain"]
    assert all(part in text for part in expected), text


def test_struct_literal_completes_fields_first(kernel):
    matches = kernel.query_at_cursor("complete", "engine.Config{Model: `a`, ")["matches"]
    assert matches.index("NoWeights") < matches.index("append") and "Model" not in matches


def test_undefined_name_has_no_documentation(kernel):
    assert not kernel.query_at_cursor("inspect", "nothing")["found"]
