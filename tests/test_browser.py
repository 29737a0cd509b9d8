"""Real JupyterLab in headless Chromium. Screenshots go to out/screenshots."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from conftest import TIMEOUT, wait_until
from playwright.sync_api import expect, sync_playwright

SCREENSHOTS = Path(__file__).parents[1] / "out" / "screenshots"
CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium")
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]

CELLS = {
    "table": (
        "board := leaderboard.Best(datasets.Leaderboard())\n"
        'board.Select("model", "decode_tokens_per_s").Head(3)'
    ),
    "plot": "plots.Throughput(board.Head(6))",
    "widget": (
        "slider := widgets.Slider(0, 100, 10).Done()\nmoved := <-slider.Listen().C\n"
        'fmt.Println("moved to", moved)'
    ),
    "loop": 'iterations := 0\nfmt.Println("spinning")\nfor {\n\titerations++\n}',
    "after": "fmt.Println(iterations > 0, moved, board.Len())",
    "typed": "",
}


def write_notebook(path, sources):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code) for code in sources])
    notebook.metadata.kernelspec = {"name": "decodelab", "display_name": "Go", "language": "go"}
    nbformat.write(notebook, path)


class Lab:
    """One JupyterLab server and browser. Each test uses its own notebooks and workspace."""

    def __init__(self, root, info, browser):
        self.root = root
        self.info = info
        self.browser = browser
        self.page = None
        self.tab_index = 0

    def open(self, name, sources, theme="Light"):
        write_notebook(self.root / f"{name}.ipynb", sources)
        settings = self.root / ".settings/@jupyterlab/apputils-extension/themes.jupyterlab-settings"
        settings.write_text(json.dumps({"theme": f"JupyterLab {theme}"}))
        self.page = self.browser.new_page(viewport={"width": 1200, "height": 1250})
        self.tab_index = 0
        self.page.set_default_timeout(TIMEOUT * 1000)
        self.page.goto(
            f"{self.info['url']}lab/workspaces/{name}/tree/{name}.ipynb?token={self.info['token']}"
        )
        self.wait_until_idle()
        return self.page

    def wait_until_idle(self):
        expect(self.page.locator(".jp-StatusBar-Widget")).to_contain_text("| Idle")

    def get_cell(self, index):
        return self.page.locator(".jp-NotebookPanel").nth(self.tab_index).locator(".jp-CodeCell").nth(index)

    def run_cell(self, index, new_source=None):
        """Returns the cell's output area."""
        self.get_cell(index).locator(".cm-content").click()
        if new_source is not None:
            self.page.keyboard.press("Control+a")
            self.page.keyboard.insert_text(new_source)
        self.page.keyboard.press("Control+Enter")
        return self.get_cell(index).locator(".jp-OutputArea")

    def save_and_reload(self, name, saved_text):
        self.page.locator(".jp-NotebookPanel-toolbar [data-jp-item-name=save]").click()
        wait_until(lambda: saved_text in (self.root / f"{name}.ipynb").read_text())
        expect(self.page.locator(".lm-TabBar-tab.jp-mod-dirty")).to_have_count(0)
        self.page.reload()


@pytest.fixture
def lab(lab_server, request):
    yield lab_server
    lab_server.page.screenshot(path=SCREENSHOTS / f"{request.node.name}.png")
    lab_server.page.close()


@pytest.fixture(scope="module")
def lab_server(tmp_path_factory):
    root = tmp_path_factory.mktemp("lab")
    settings = root / ".settings" / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    runtime = root / ".runtime"
    directories = {
        "JUPYTER_RUNTIME_DIR": runtime,
        "JUPYTERLAB_SETTINGS_DIR": root / ".settings",
        "JUPYTERLAB_WORKSPACES_DIR": root / ".workspaces",
    }
    options = ["--allow-root", "--no-browser", "--ip=127.0.0.1", "--LabApp.extension_manager=readonly"]
    options.append("--NotebookNotary.db_file=:memory:")
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options], cwd=root, env=os.environ | directories
    )
    try:
        wait_until(lambda: server.poll() is not None or any(runtime.glob("jpserver-*-open.html")))
        info = json.loads(next(runtime.glob("jpserver-*.json")).read_text())
        expect.set_options(timeout=TIMEOUT * 1000)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_FLAGS)
            yield Lab(root, info, browser)
            browser.close()
    finally:
        server.terminate()
        server.wait()


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_display_interrupt_and_completion(lab, theme):
    page = lab.open(theme.lower(), CELLS.values(), theme)

    def run_cell(name):
        return lab.run_cell(list(CELLS).index(name))

    expect(run_cell("table").locator("tbody tr")).to_have_count(3)
    expect(run_cell("plot").locator("img")).to_be_visible()

    widget = run_cell("widget")
    slider = widget.locator("input[type=range]")
    page.wait_for_function("globalThis.gonb_comm !== undefined")

    def move_slider():  # the cell may not be listening yet
        slider.fill("41")
        slider.fill("42")
        return "moved to" in widget.inner_text()

    wait_until(move_slider)

    loop = run_cell("loop")
    expect(loop).to_contain_text("spinning")
    page.locator("[data-command='notebook:interrupt-kernel']").click()
    expect(loop).to_contain_text("Interrupted")
    expect(run_cell("after")).to_contain_text(re.compile(r"true 4[12] \d+"))

    editor = lab.get_cell(len(CELLS) - 1).locator(".cm-content")
    editor.click()
    page.keyboard.type("board.Gr")
    page.keyboard.press("Tab")
    expect(page.locator(".jp-Completer")).to_contain_text("GroupBy")
    page.keyboard.press("Enter")
    expect(editor).to_have_text("board.GroupBy")
    page.keyboard.type('("de')
    page.keyboard.press("Tab")
    expect(page.locator(".jp-Completer")).to_contain_text("decode_tokens_per_s")

    expect(page.locator("body")).to_have_attribute("data-jp-theme-name", f"JupyterLab {theme}")


ADD_BUTTON = """events := make(chan string, 100)
func addButton(label string) {
	clicks := widgets.Button(label).Done().Listen()
	go func() { for count := range clicks.C { events <- fmt.Sprint(label, count) } }()
	dom.Append(dom.CreateTransientDiv(), "<i>" + label + " is ready</i>")
}
func readEvents(count int) (all []string) {
	for range count { all = append(all, <-events) }
	time.Sleep(500 * time.Millisecond)
	for len(events) > 0 { all = append(all, <-events) }
	slices.Sort(all)
	return all
}
"""


def test_widgets_in_several_cells_and_after_a_reload(lab):
    buttons = [ADD_BUTTON + 'addButton("a")', 'addButton("b")', 'addButton("c")']
    slider = 'slider := widgets.Slider(0, 100, 10).Done()\nslider.SetValue(42)\n"slider is ready"'
    page = lab.open("reload", [*buttons, slider, ""])
    for index in range(4):
        expect(lab.run_cell(index)).to_contain_text("is ready")
    expect(page.locator(".jp-OutputArea i")).to_have_count(3)
    for label in "abc":
        page.get_by_role("button", name=label, exact=True).click()
    expect(lab.run_cell(4, "readEvents(3)")).to_contain_text("[a1 b1 c1]")

    lab.save_and_reload("reload", "[a1 b1 c1]")
    expect(page.locator(".jp-OutputArea input[type=range]")).to_have_value("42")
    lab.wait_until_idle()
    page.get_by_role("button", name="b", exact=True).click()
    expect(lab.run_cell(4, "fmt.Sprint(readEvents(1), slider.Value())")).to_contain_text("[b2] 42")


def test_widgets_in_two_notebooks(lab):
    write_notebook(lab.root / "second.ipynb", [ADD_BUTTON + 'addButton("y")', "readEvents(1)"])
    page = lab.open("first", [ADD_BUTTON + 'addButton("x")', "readEvents(1)"])
    expect(lab.run_cell(0)).to_contain_text("x is ready")
    page.locator(".jp-DirListing-item", has_text="second.ipynb").dblclick()
    lab.tab_index = 1
    expect(lab.get_cell(0)).to_contain_text('addButton("y")')
    expect(page.locator(".jp-StatusBar-Widget")).to_contain_text("second.ipynb")
    lab.wait_until_idle()
    expect(lab.run_cell(0)).to_contain_text("y is ready")

    for index, (name, label) in enumerate([("first", "x"), ("second", "y")]):
        lab.tab_index = index
        page.locator(".lm-DockPanel-tabBar .lm-TabBar-tab", has_text=f"{name}.ipynb").click()
        page.get_by_role("button", name=label, exact=True).click()
        expect(lab.run_cell(1)).to_contain_text(f"[{label}1]")


def test_input_prompt_after_a_reload(lab):
    page = lab.open(
        "prompt", ["var first, second string\nfmt.Scan(&first, &second);", 'first + " and " + second']
    )
    expect(lab.run_cell(0).locator(".jp-Stdin-input")).to_be_visible()
    lab.save_and_reload("prompt", "showPrompt")
    form = page.locator(".decodelab-prompt input")
    form.fill("one")
    form.press("Enter")
    expect(form).to_have_count(0)

    # The second prompt is in no saved output, so it appears under the next cell that runs.
    output = lab.run_cell(1)
    output.locator(".jp-Stdin-input").fill("two")
    page.keyboard.press("Enter")
    expect(output).to_contain_text("one and two")


def test_edited_and_deleted_cells(lab):
    page = lab.open(
        "edits", ["type T struct{}\nfunc (T) String() string { return `old` }", "const k = 1", "T{}"]
    )
    lab.run_cell(0)
    lab.run_cell(1)
    expect(lab.run_cell(2)).to_contain_text("old")
    expect(lab.run_cell(0, "type T struct{}")).to_contain_text("removed T.String")
    expect(lab.run_cell(2)).to_contain_text("{}")
    lab.get_cell(1).locator(".cm-content").click()
    for key in ["Escape", "d", "d"]:
        page.keyboard.press(key, delay=100)
    expect(page.locator(".jp-CodeCell")).to_have_count(2)
    expect(lab.run_cell(1, "k")).to_contain_text("undefined: k")
