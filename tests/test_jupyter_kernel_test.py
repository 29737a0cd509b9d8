"""Jupyter's own suite for kernels, with every sample that it takes."""

import jupyter_kernel_test


class TestKernel(jupyter_kernel_test.KernelTests):
    kernel_name = "decodelab"
    language_name = "go"
    file_extension = ".go"
    code_hello_world = 'fmt.Println("hello, world")'
    code_stderr = 'fmt.Fprintln(os.Stderr, "oops")'
    completion_samples = [{"text": "strings.HasP", "matches": {"HasPrefix"}}]
    complete_code_samples = ["1", "func f() {\n}", "x := []int{\n1,\n}", "!ls '", "%%\nx := 1", "len?", ""]
    incomplete_code_samples = ["func f() {", "x := 1 +", "f(1,", "s := `a", "/* a", "!ls \\", "%%\nfor {"]
    invalid_code_samples = ["x := := 1", "}", 'f("a', "1 2"]
    code_page_something = "strings.Cut?"
    code_generate_error = 'panic("oops")'
    code_execute_result = [{"code": "6 * 7", "result": "42"}, {"code": '"a" + "b"', "result": "ab"}]
    code_display_data = [
        {"code": 'gonbui.DisplayHTML("<b>a</b>")', "mime": "text/html"},
        {"code": "gonbui.DisplayImage(image.NewGray(image.Rect(0, 0, 1, 1)))", "mime": "image/png"},
    ]
    code_history_pattern = "6 ? 7*"
    supported_history_operations = ("tail", "range", "search")
    code_inspect_sample = "len"
    code_clear_output = "%clear"


class TestWelcome(jupyter_kernel_test.IopubWelcomeTests):
    kernel_name = "decodelab"
    support_iopub_welcome = True
