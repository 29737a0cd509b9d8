"""Magic commands."""

import re
import subprocess
import sys

import nbformat


def test_shell_shares_directory_and_environment(kernel, tmp_path):
    (tmp_path / "a b").mkdir()
    kernel.ok('%cd a b\n%env ONE it\'s here\n%env TWO="2 "\nos.Setenv("THREE", "3")')
    run = kernel.ok(
        'fmt.Println(os.Getenv("ONE"))\n!echo "$TWO$THREE" \\\n  "$(basename "$PWD")" "`echo x`"; false'
    )
    assert (run.text, run.get_stream("stderr")) == ("2 3 a b x\nit's here\n", "exit status 1\n")
    kernel.ok('os.Chdir("..")')
    assert kernel.ok("%cd\n%env THREE").text == f"{tmp_path}\n3\n"
    assert kernel.ok('!*head -1 go.mod; test "$PWD" = "$GONB_TMP_DIR"').text == "module notebook\n"
    assert "no such file" in kernel.run_failing("%cd nowhere").error


def test_go_that_looks_like_a_command(shared_kernel):
    code = "s := `\n!a\n%b`\n/*\n%c\n*/\nok := true &&\n!false\nfmt.Sprint(len(s), ok, []bool{\n!ok})"
    assert shared_kernel.ok(code).result == "6 true [false]"


def test_scripts_and_files(kernel, tmp_path):
    kernel.ok("%env NAME out")
    kernel.ok("%%writefile ${NAME}.txt\n!one\n")
    kernel.ok("%%writefile -a out.txt\n%two")
    kernel.ok('%capture -a out.txt\nfmt.Println("three")\ngonbui.DisplayHTML("<b>\\n")\n4')
    kernel.ok("5")
    assert (tmp_path / "out.txt").read_text() == "!one\n%two\nthree\n<b>\n4\n"
    assert kernel.ok("%%bash\nx=(a b)\necho ${x[1]}").text == "b\n"
    assert kernel.ok("%%script tr a-z A-Z\nloud").text == "LOUD\n"
    assert "not found" in kernel.run_failing("%%script no-such-program\n").error


def test_shell_input_and_interrupt(kernel):
    run = kernel.ok('%with_password\n!read a; read b; echo "$a$b"\n!cat', input_lines=["1", "2"])
    assert (run.text, [prompt["password"] for prompt in run.prompts]) == ("12\n", [True, True])

    def interrupt(message):
        if message["msg_type"] == "stream":
            kernel.manager.interrupt_kernel()

    run = kernel.run('!trap "" INT; echo started; sleep 1000\nfmt.Print("continued")', interrupt)
    assert (run.reply["ename"], run.text) == ("Interrupted", "started\n")


def test_flags(shared_kernel):
    shared_kernel.ok('var n = flag.Int("n", 1, "")\nfunc show() { fmt.Print(*n, flag.Args()) }')
    assert shared_kernel.ok('//gonb:%exec show -n=2 "a b"').text == "2 [a b]"
    assert shared_kernel.ok("%args -n 3\nfunc main() { flag.Parse(); show() }").text == "3 []"
    for _ in range(2):
        assert (
            shared_kernel.ok('%main\nlocal := flag.Int("local", 4, "")\nshow()\nfmt.Print(*local)').text
            == "1 []4"
        )
    assert "undefined: local" in shared_kernel.run_failing("local").error
    assert "not defined: -local" in shared_kernel.run_failing("%% -local=1").error


def test_init_functions_run_before_each_main(shared_kernel):
    assert shared_kernel.ok('func init_b() { fmt.Print("b") }\n%%\nfmt.Print("1")').text == "b1"
    assert shared_kernel.ok('func init_a() { fmt.Print("a") }\nfunc main() { fmt.Print("2") }').text == "ba2"
    assert shared_kernel.ok("%rm init_b\n3").text == "a3"


def test_list_and_remove_declarations(shared_kernel):
    shared_kernel.ok(
        'import "os"\nconst c = 1\ntype T int\nfunc (T) m() {}\nfunc f() {}\nt, file := T(1), os.Stdin'
    )
    assert shared_kernel.ok("%who").text == "file  *os.File\nt     T\n"
    assert (
        shared_kernel.ok("%ls").text
        == "Imports: os\nConstants: c\nTypes: T\nVariables: file, t\nFunctions: T.m, f\n"
    )
    assert "gone is not declared" in shared_kernel.ok("%rm f T.m gone").get_stream("stderr")
    assert "undefined: f" in shared_kernel.run_failing("f()").error
    assert "t.m undefined" in shared_kernel.run_failing("t.m()").error
    assert shared_kernel.ok("%reset\n%ls").text == "Nothing is declared.\n"
    assert shared_kernel.ok('type T string\nfmt.Sprintf("%T", T(""))').result == "main.T"


def test_time_help_and_version(shared_kernel):
    run = shared_kernel.ok("%time x := 1; time.Sleep(time.Second)")
    assert re.fullmatch(r"took [\d.]+s, and [\d.]+[µm]?s to prepare\n", run.text)
    assert shared_kernel.ok("x").result == "1"
    assert "`%who`" in shared_kernel.ok("%help").filter_messages("display_data")[0]["data"]["text/markdown"]
    assert shared_kernel.ok("%version").text.startswith("decodelab ")


def test_tests_are_programs_with_the_declarations(kernel):
    kernel.ok(
        'var base = 2\nvar loud = must(fmt.Print("made"))\nlive := 1\n'
        "type T int\nfunc (t T) scaled() int { return base * int(t) }"
    )
    run = kernel.ok("%test\nfunc TestOne(t *testing.T) { t.Log(T(3).scaled()) }")
    assert "cell [2]:2: 6" in run.text and "--- PASS: TestOne" in run.text and "made" not in run.text
    run = kernel.run_failing("func TestTwo(t *testing.T) { t.Fail() }\n%test")
    assert "--- FAIL: TestTwo" in run.text and "TestOne" not in run.text
    assert "--- PASS: TestOne" in kernel.ok("%rm TestTwo\n%test").text
    run = kernel.ok(
        "%test -test.bench=. -test.benchtime=5x\nfunc BenchmarkIt(b *testing.B) { for b.Loop() {} }"
    )
    assert re.search(r"BenchmarkIt\S*\s+5\s", run.text)
    assert (
        "live exists only in the worker"
        in kernel.run_failing("%test\nfunc TestLive(t *testing.T) { _ = live }").error
    )
    assert kernel.ok("TestOne != nil && live == 1").result == "true"


def test_goflags(kernel):
    kernel.ok('%goflags -ldflags "-X main.word=built"')
    run = kernel.ok(
        'var word = "typed"\nfunc shout() string { return word + "!" }\ngonbui.DisplayHTML(shout())'
    )
    assert run.filter_messages("display_data")[0]["data"] == {"text/html": "built!"}
    assert "cell [3], line 2: declared and not used" in kernel.run_failing("%%\nunused := 1").error
    assert kernel.ok('%goflags ""\nshout()').result == "typed!"


def test_help_examples_run(shared_kernel):
    page = shared_kernel.ok("%help").filter_messages("display_data")[0]["data"]["text/markdown"]
    examples = dict(re.findall(r"^\| `(\w+)` \| .* \| `(.*)` \|$", page, re.MULTILINE))
    assert {"engine", "bench", "analysis", "datasets", "frame", "leaderboard", "plots", "stats"} <= set(
        examples
    )
    for code in examples.values():
        shared_kernel.ok(code)


def test_papermill_passes_parameters(tmp_path):
    declarations = (
        'batch, rate, model := 1, 0.5, "a"\nconst repeats = 1\nsizes := []int64{1}\ntimeout := time.Second'
    )
    report = 'fmt.Printf("%#v %T %#v %v %#v %v %#v", batch, rate, model, repeats, sizes, timeout, extra)'
    cells = [nbformat.v4.new_code_cell(declarations, metadata={"tags": ["parameters"]})]
    notebook = nbformat.v4.new_notebook(cells=[*cells, nbformat.v4.new_code_cell(report)])
    notebook.metadata.kernelspec = {"name": "decodelab", "display_name": "Go", "language": "go"}
    nbformat.write(notebook, tmp_path / "in.ipynb")
    arguments = "-p batch 8 -p rate 2 -p model 7 -p repeats 3 -p timeout 2m".split()
    arguments += ["-y", "{sizes: [4, 5], extra: ['a \"b\"', c]}"]
    subprocess.run(
        [sys.executable, "-m", "papermill", "in.ipynb", "out.ipynb", *arguments], cwd=tmp_path, check=True
    )
    output = nbformat.read(tmp_path / "out.ipynb", as_version=4).cells[-1].outputs[0].text
    assert output == r'8 float64 "7" 3 []int64{4, 5} 2m0s []string{"a \"b\"", "c"}'
