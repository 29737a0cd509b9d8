"""An interpreted cell behaves like the same cell compiled. The compiler is the oracle."""

import os
import random

import pytest
from conftest import EXECUTION_MODES, Kernel

SETUP = """
i, j, b, u, f, g, s, ok := 7, -2, int8(100), uint16(65000), 2.5, float32(0.1), "héllo", true
xs, m, p, d := []int{3, 1, 2}, map[string]int{"a": 1}, &engine.Row{Prompt: "x"}, time.Second
var (row engine.Row; none *engine.Row; nothing map[string]int; v any; err error; text strings.Builder)
shared := 1
func bump() int { shared++; xs[0]++; return shared }
func twice(n int) (int, error) { if n < 0 { return 0, errors.New("negative") }; return 2 * n, nil }
func count(values ...any) string { return fmt.Sprint(len(values), values == nil) }
"""
STATE = "fmt.Println(text.String(), i, j, b, u, f, g, s, ok, xs, m, *p, d, row, v, err, shared)"

# A capital in angle brackets is an expression of that type. Each type's first is a leaf.
FORMS = {
    "I": "i|j|3|0|shared|<I> + <I>|<I> * <I>|<I> - <I>|i / j|j % i|-i|len(<S>)|len(<X>)|xs[j]|<X>[i%3]|m[<S>]"
    "|nothing[<S>]|p.MaxNewTokens|none.MaxNewTokens|row.MaxNewTokens|bump()|must(twice(<I>))|int(b)|int(f)"
    "|strings.Count(<S>, <S>)|text.Len()|int(s[i%8])|must(strconv.Atoi(<S>))",
    "F": "f|0.1|float64(g)|f / <F>|<F> * f|<F> + f|float64(<I>)|math.Sqrt(<F>)|-f|d.Seconds()",
    "S": 's|"a"|"12"|"\\xff"|<S> + <S>|s[:i%9]|p.Prompt|fmt.Sprint(<A>, <A>)|strings.ToUpper(<S>)|count()'
    '|count(<A>, nil)|string([]byte(<S>))|d.String()|err.Error()|fmt.Sprintf("%T", <A>)|text.String()',
    "B": "ok|true|<I> < <I>|<S> >= <S>|<F> == <F>|<B> && <B>|<B> ¦¦ <B>|!ok|err == nil|v != nil|v == any(<A>)"
    "|xs == nil|row.PromptIDs != nil|errors.Is(err, io.EOF)|u > 9",
    "X": "xs|[]int{<I>, <I>}|append(<X>, <I>)|xs[1:]|xs[:j+3]|append([]int(nil), <X>...)|make([]int, 2, 4)",
    "A": "v|<I>|<F>|<S>|<B>|<X>|b|u|g|d|'x'|1e3|row|m|engine.Row{Prompt: <S>, PromptIDs: <X>}|err",
}
STATEMENTS = (
    "i = <I>|j := <I>|i, j = j, i|i++|j -= <I>|b += int8(<I>)|u *= 3|f = <F>|g *= 1.1|s := <S>|s += <S>"
    "|ok = <B>|xs = append([]int{<I>, <I>}, <X>...)|xs[i%4] = <I>|m[<S>] += <I>"
    "|nothing[<S>] = 1|delete(m, <S>)|v = <A>"
    "|v = nil|p.Prompt = <S>|row.MaxNewTokens = <I>|row = *p|p = &row|p := &engine.Row{Seed: 2}|d *= 2"
    "|j, err = twice(<I>)|i, err := strconv.Atoi(<S>)|text.WriteString(<S>)|sort.Ints(xs)|var fresh = <A>"
    "|fmt.Println(<A>, <A>)|fmt.Println(<A>, bump(), <A>, <I>)|j, ok = v.(int)|fmt.Sscan(<S>, &j)|_ = <A>"
)


def expand(forms, source, depth):
    form = source.choice(forms.split("|")[: 1 if depth > 2 else None]).replace("¦", "|")
    for kind, inner in FORMS.items():
        while f"<{kind}>" in form:
            form = form.replace(f"<{kind}>", f"({expand(inner, source, depth + 1)})", 1)
    return form


@pytest.fixture(scope="module")
def run_in_both_modes():
    """Asserts that both modes give the same outcome, and reports whether the cell was interpreted."""
    kernels = [Kernel(env=os.environ | env) for env in EXECUTION_MODES.values()]

    def run(code):
        outcomes = []
        for kernel in kernels:
            run = kernel.run(code + "\n%time")
            printed, _, timing = run.get_stream("stdout").rpartition("took ")
            outcomes.append(
                (printed, run.get_stream("stderr"), run.result, run.error, "to prepare" in timing)
            )
        assert outcomes[0][:-1] == outcomes[1][:-1], code
        return outcomes[0][-1] and not outcomes[0][-2].startswith("CompileError")

    run(SETUP)
    yield run
    for kernel in kernels:
        kernel.close()


def test_random_cells(run_in_both_modes):
    source, cells = random.Random(os.environ.get("SEED", "1")), int(os.environ.get("CELLS", 40))
    interpreted_count = 0
    for _ in range(cells):
        statements = [expand(STATEMENTS, source, 0) for _ in range(source.randint(1, 3))]
        interpreted_count += run_in_both_modes("\n".join([*statements, STATE, expand(FORMS["A"], source, 0)]))
    assert interpreted_count > cells / 4


@pytest.mark.parametrize(
    "code",
    [
        'datasets.Leaderboard().\n\tWhere("params_b", "<=", 1).\n\tHead(2)',
        'dataframe.New(series.New([]float64{1, 2}, series.Float, "x")).Nrow()',
        'figure := plot.New()\nfigure.Title.Text = "t"\nfigure.X.Padding = 2 * vg.Inch\nfigure.X.Padding',
        "must(plotter.NewLine(plotter.XYs{{X: 1, Y: 2}})).Len()",
        'strings.\n\tRepeat(\n\t\t"a",\n\t\t-1,\n\t)',
        'fmt.Print("a")\n_ = fmt.Sprint(1,\n\tnone.Seed,\n)',
        "var when *time.Time\nwhen.Year()",
        "var writer io.Writer\nwriter.Write(nil)",
        'os.Open("/no/such/file")',
        "strings.Map(unicode.ToUpper, s)",
        "v = xs\nv == v",
        "ctx.Err()",
        "fmt.Println(shared, xs[0], bump(), p.Prompt, shared+1, bump())",
        "fmt.Println(none.Seed, bump())",
        "fmt.Println(shared, m[`a`], strings.Fields(s)[0], bump())",
        "b2 := datasets.Leaderboard()\nfmt.Println(figure.Title.Text, b2.Len())",
        'b2.Rows()[0]["model"].(string)',
        'b2.Rows()[0]["model"].(int)',
        'b2.Rows()[0]["absent"].(float64)',
        "io.EOF.(*fs.PathError)",
        'n, found := m["zz"]\nword, isString := v.(string)\nfmt.Sprint(n, found, word, isString)',
    ],
)
def test_interpreted_cells(run_in_both_modes, code):
    assert run_in_both_modes(code)


@pytest.mark.parametrize(
    "code",
    [
        "fmt.Println(len(m), bump())",
        "fmt.Println(1 << 70)",
        "1 << 70",
        "os.Exit(3)",
        "_, found := v.(fmt.Stringer)\nfound",
    ],
)
def test_compiled_cells(run_in_both_modes, code):
    assert not run_in_both_modes(code)


def test_type_from_a_plugin_is_identical_in_the_interpreter(run_in_both_modes):
    assert not run_in_both_modes("v = map[uint8][]time.Month{1: nil}")
    run_in_both_modes("_, found := v.(map[uint8][]time.Month)\nfound")
