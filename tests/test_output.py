"""What cells print and display."""

import base64


def is_png(data):
    return base64.b64decode(data["image/png"]).startswith(b"\x89PNG")


def test_output_streams_while_the_cell_runs(kernel, tmp_path):
    # The cell can end only after the client has seen its output.
    run = kernel.run(
        'fmt.Print("wait")\nfor { if _, err := os.Stat("seen"); err == nil { break } }',
        lambda message: message["msg_type"] == "stream" and (tmp_path / "seen").touch(),
    )
    assert (run.reply["status"], run.text) == ("ok", "wait")


def test_long_output_is_complete(shared_kernel):
    run = shared_kernel.ok(
        'for i := range 50000 { fmt.Println(i, "é世") }\nfmt.Print(strings.Repeat("世", 100000))'
    )
    assert run.text == "".join(f"{i} é世\n" for i in range(50000)) + "世" * 100000


def test_stream_limit_truncates_output(shared_kernel):
    run = shared_kernel.ok('for range 40 { fmt.Print(strings.Repeat("x", 1<<20)) }\nmake([]int, 1e7)')
    assert len(run.get_stream("stdout")) < 17 << 20
    assert "the rest is not shown" in run.get_stream("stderr")
    assert run.result.endswith("10000000 items in all")


def test_gonbui_displays_in_order_with_the_text(shared_kernel):
    run = shared_kernel.ok("""
        fmt.Print("one")
        gonbui.DisplayHTML("<b>two</b>")
        fmt.Print("three")
        gonbui.UpdateMarkdown("id", "four")
        gonbui.UpdateMarkdown("id", "five")
        gonbui.DisplayImage(image.NewGray(image.Rect(0, 0, 2, 2)))""")
    shown = [(kind, c.get("text") or c["data"]) for kind, c in run.messages if kind[-4:] in ("ream", "data")]
    assert shown[:-1] == [
        ("stream", "one"),
        ("display_data", {"text/html": "<b>two</b>"}),
        ("stream", "three"),
        ("display_data", {"text/markdown": "four"}),
        ("update_display_data", {"text/markdown": "five"}),
    ]
    assert is_png(shown[-1][1])


def test_frames_are_tables_and_plots_are_images(shared_kernel):
    def data(code):
        return shared_kernel.ok(code).filter_messages("execute_result")[0]["data"]

    table = data('f := frame.New([]string{"name"}, [][]any{{"<script>"}})\nf')
    assert "<table" in table["text/html"] and "&lt;script&gt;" in table["text/html"]
    assert data("f.Gota()") == table
    assert 'no column "nmae"' in shared_kernel.run_failing('f.Select("nmae")').error
    assert is_png(data("plots.Throughput(datasets.Leaderboard())"))
    assert is_png(data("p := plot.New()\np.Add(must(plotter.NewLine(plotter.XYs{{0, 0}, {1, 2}})))\np"))
    assert data(
        "type note struct{}\nfunc (note) MIMEBundle() (d, m map[string]any, err error) "
        '{ return map[string]any{"text/latex": "$x$"}, nil, nil }\nnote{}'
    ) == {"text/latex": "$x$", "text/plain": "{}"}


def test_a_model_stays_loaded(shared_kernel):
    shared_kernel.ok('m := must(engine.Load(ctx, "reference"))')
    request = 'must(m.Generate(ctx, engine.Request{Rows: []engine.Row{{Prompt: "a", MaxNewTokens: 8}}}))'
    assert shared_kernel.ok(request + ".Counters.Chunks").result == "4"
    assert "unknown model" in shared_kernel.run_failing('m := must(engine.Load(ctx, "no such model"))').error
    assert shared_kernel.ok("m").result.startswith("reference: ")


def test_result_text_matches_fmt(shared_kernel):
    shared_kernel.ok(
        "type T struct{ A []any; b map[int]string; D time.Duration; d time.Duration; P, Q *T; E error }"
    )
    for value in [
        '&T{A: []any{nil, 1.5, []byte("a"), 2i}, b: map[int]string{10: "x", 9: "y"}, D: 5, d: 5, P: &T{}}',
        "[]error{io.EOF, nil}",
        "(*T)(nil)",
        "new(7)",
        "map[string][2]bool{`b`: {}, `a`: {true}}",
        "big.NewInt(3)",
    ]:
        run = shared_kernel.ok(f'v := {value}\nfmt.Printf("%+v", v)\nv')
        assert run.result == run.get_stream("stdout")


def test_large_or_cyclic_value_is_truncated(shared_kernel):
    assert shared_kernel.ok("struct{ xs []int }{make([]int, 1e8)}").result.endswith(
        "0] … 100000000 items in all}"
    )
    assert "map[me:map[me:" in shared_kernel.ok('m := map[string]any{}\nm["me"] = m\nm').result
    assert len(shared_kernel.ok("slices.Repeat([][]int{make([]int, 999)}, 999)").result) < 21_000


def test_display_limit_drops_displays(shared_kernel):
    run = shared_kernel.ok('for range 5100 { gonbui.DisplayHTML("x") }')
    assert len(run.filter_messages("display_data")) == 5000
    assert "the rest is not shown" in run.get_stream("stderr")


def test_a_progress_bar_updates_in_place(kernel):
    run = kernel.ok('m := must(engine.Load(ctx, "reference"))\nbench.Measure(ctx, m, bench.Standard);')
    device, bar = run.filter_messages("display_data")
    assert device["data"]["text/plain"].startswith("reference is on ")
    last = run.filter_messages("update_display_data")[-1]
    assert last["transient"] == bar["transient"] and "30 of 30" in last["data"]["text/plain"]
