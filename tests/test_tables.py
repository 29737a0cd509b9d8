"""The controls of a displayed frame, in headless Chromium, and frame errors in a cell."""

import test_browser
from playwright.sync_api import expect

lab = test_browser.lab
lab_server = test_browser.lab_server

# Row i has the model c<i> and the speed i / 2, except that row 3 failed and row 4 has no speed.
BUILD_TABLE = """var rows [][]any
for i := 1; i <= 84; i++ {
	rows = append(rows, []any{fmt.Sprint("c", i), float64(i) / 2, "</script><b>" + strconv.Itoa(i%2)})
}
rows[2][1], rows[3][1] = "OOM", nil
table := frame.New([]string{"model", "speed", "note"}, rows)
table"""


def open_output(browser, run, **options):
    page = browser.new_page(**options)
    page.set_content(run.filter_messages("execute_result")[0]["data"]["text/html"])
    return page


def list_models(page):
    return page.locator("tbody td:first-child").all_inner_texts()


def test_paging_sorting_and_filtering(kernel, lab_server):
    browser = lab_server.browser
    run = kernel.ok(BUILD_TABLE)
    page = open_output(browser, run)
    status = page.get_by_role("status")
    next_page = page.get_by_label("Next page")

    seen = list_models(page)
    for _ in range(3):
        next_page.click()
        seen += list_models(page)
    assert seen == [f"c{i}" for i in range(1, 85)]
    expect(next_page).to_be_disabled()
    page.get_by_label("Previous page").click()
    expect(status).to_have_text("51–75 of 84 rows")

    speed = page.locator("th", has_text="speed")
    speed.click()
    speed.click()
    expect(speed).to_have_attribute("aria-sort", "descending")
    assert list_models(page)[:2] == ["c84", "c83"]
    for _ in range(3):
        next_page.click()
    assert list_models(page)[-3:] == ["c1", "c3", "c4"]
    page.locator("th", has_text="model").press("Enter")
    assert list_models(page)[:3] == ["c1", "c2", "c3"]

    for text, expected in {
        "oom": ["c3"],
        "sp > 40 <B>1": ["c81", "c83"],
        "speed<=1": ["c1", "c2"],
        "model = c7": ["c7"],
        "sped > 40": [],
    }.items():
        page.get_by_label("Filter rows").fill(text)
        assert list_models(page) == expected
    expect(status).to_have_text("No column sped")
    assert page.locator("b").count() == 0

    plain = open_output(browser, run, java_script_enabled=False)
    assert list_models(plain) == [*seen[:20], "…", *seen[-20:]]

    # Sorting the part of a table that the page holds would give a wrong answer.
    joined = 'table.Eval("k = 1").Join(table.Eval("k = 1"), "k").Join(table.Head(3).Eval("k = 1", "j = 1")'
    page = open_output(browser, kernel.ok(joined + '.Select("k", "j"), "k")'))
    expect(page.get_by_role("status")).to_contain_text("the first of 21168")
    expect(page.get_by_label("Filter rows")).to_be_hidden()


def test_controls_in_jupyterlab(lab):
    page = lab.open("table", [BUILD_TABLE])
    output = lab.run_cell(0)
    output.get_by_label("Filter rows").click()
    page.keyboard.type("b speed > 40")  # outside the field, b and d would edit the notebook
    output.locator("th", has_text="speed").click(click_count=2)
    expect(output.locator("tbody td:first-child")).to_have_text(["c84", "c83", "c82", "c81"])
    expect(page.locator(".jp-Cell")).to_have_count(1)


def test_frame_errors_fail_the_cell(kernel):
    kernel.ok("board := datasets.Leaderboard()")
    for code, message in {
        'board.Where("modle", "==", "x").Len()': 'the nearest is "model"',
        'board.Where("model", "=", "x").Len()': "unknown comparison",
        'len(board.Query("sped > 1").Rows())': 'no column "sped"',
        'board.With("x", func(r map[string]any) any { return frame.Number(r["sped"]) })': "missing in all",
    }.items():
        assert message in kernel.run_failing(code).error
