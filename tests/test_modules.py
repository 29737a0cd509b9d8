"""Packages from other modules and from local directories."""

import os
import shutil
import subprocess

import pytest
from conftest import Kernel


def write_package(directory, answer):
    directory.mkdir(exist_ok=True)
    (directory / "go.mod").write_text("module example.com/mine\n\ngo 1.26\n")
    (directory / "mine.go").write_text(
        "package mine\n\ntype counter struct{ N int }\n\n"
        f"func New(_ ...string) (*counter, error) {{ return &counter{{{answer}}}, nil }}\n"
    )


def test_enclosing_module_is_used_and_reloaded(kernel, tmp_path):
    write_package(tmp_path, 1)
    kernel.ok('import "example.com/mine"\nc := must(mine.New())\nfunc n() int { return must(mine.New()).N }')
    assert kernel.ok("c.N += 10\nc.N").result == "11"
    assert str(tmp_path) in kernel.ok("%track").text

    write_package(tmp_path, 22)
    error = kernel.run_failing("mine.New()").error
    assert "example.com/mine was edited or upgraded" in error and "restart the kernel" in error
    assert kernel.ok("1 + 1").result == "2"
    assert "these variables were lost: c" in kernel.ok("%reload").text
    assert kernel.ok("n()").result == "22"

    write_package(tmp_path, 333)  # with no variables to lose, it restarts by itself
    assert kernel.ok("must(mine.New()).N + n()").result == "666"
    write_package(tmp_path, "oops")
    assert "undefined: oops" in kernel.run_failing("mine.New()").error
    write_package(tmp_path, 4444)
    assert kernel.ok("must(mine.New()).N").result == "4444"


@pytest.mark.parametrize("command", ["go mod edit -replace example.com/mine={}", "go work init . {}"])
def test_replace_directive_and_workspace(kernel, tmp_path, command):
    write_package(tmp_path / "elsewhere", 5)
    kernel.ok("!*" + command.format(tmp_path / "elsewhere"))
    assert kernel.ok('import "example.com/mine"\nmust(mine.New()).N').result == "5"


def test_a_module_is_fetched_on_first_import(kernel):
    code = 'import "github.com/google/uuid"\nid := uuid.MustParse(strings.Repeat("0", 32))'
    kernel.ok("kept := 1\n%noautoget")
    assert "cannot import example.invalid/a" in kernel.run_failing('import "example.invalid/a"').error
    kernel.ok("%autoget\n" + code)
    assert kernel.ok("fmt.Sprint(kept, id == uuid.Nil)").result == "1 true"
    assert "restart" not in kernel.run_failing("undefined").error


def test_worker_dependency_can_be_replaced(kernel, tmp_path):
    listing = ["go", "list", "-m", "-f", "{{.Dir}}", "github.com/pkg/errors"]
    original = subprocess.check_output(listing, text=True).strip()
    kernel.ok(
        f"!cp -R {original} copy && chmod -R u+w copy && echo 'const Mine = 7' >> copy/errors.go\n"
        "!echo 'module github.com/pkg/errors' > copy/go.mod\n"
        f"!*go mod edit -replace github.com/pkg/errors={tmp_path}/copy"
    )
    assert kernel.ok('import "github.com/pkg/errors"\nerrors.Mine').result == "7"


def test_go_release_is_pinned_to_the_kernels(tmp_path):
    """The fake go command reports a later release until GOTOOLCHAIN names a release."""
    go, real = tmp_path / "go", shutil.which("go")
    later = """echo '{"GOVERSION": "go1.99.0"}'"""
    go.write_text(f'#!/bin/sh\ncase $GOTOOLCHAIN in go1.2*) exec {real} "$@";; esac\n{later}\n')
    go.chmod(0o755)
    kernel = Kernel(env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "GOTOOLCHAIN": "auto"})
    try:
        assert kernel.ok("for i := range 2 { fmt.Print(i) }").text == "01"
    finally:
        kernel.close()
