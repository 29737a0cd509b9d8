"""The examples of the README and the manual."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"(<!-- compiled, not run -->\n)?```go\n(.*?)```", re.DOTALL)


@pytest.fixture(autouse=True)
def files_that_the_examples_name(tmp_path):
    shutil.copytree(ROOT / "notebooks/data", tmp_path / "results")
    for name, time in {"old.txt": 20, "new.txt": 10}.items():
        (tmp_path / name).write_text("".join(f"BenchmarkA 1 {time + i} ns/op\n" for i in range(3)))


@pytest.mark.parametrize("page", [p for p in PAGES if EXAMPLE.search(p.read_text())], ids=lambda p: p.name)
def test_go_examples(kernel, page):
    for only_compiled, code in EXAMPLE.findall(page.read_text()):
        kernel.ok(f"if false {{\n{code}}}" if only_compiled else code)


def test_the_readmes_commands(tmp_path):
    (tmp_path / "bin").symlink_to(BINARY.parent)
    commands = re.findall(r"^bin/decodelab .*", PAGES[0].read_text(), re.MULTILINE)
    assert commands
    for command in commands:
        assert subprocess.check_output(command, shell=True, cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if heading:
            assert re.search(
                f"^#+ {heading.replace('-', '.')}$", path.read_text(), re.MULTILINE | re.IGNORECASE
            )
