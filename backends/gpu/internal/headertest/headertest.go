// Package headertest compares a table of C functions with the header that declares them.
package headertest

import (
	"fmt"
	"os/exec"
	"reflect"
	"strings"
	"testing"
)

// prelude formats C's types as formatType does Go's, and compares them.
const prelude = `
#include <cstddef>
#include <string>
#include <type_traits>
template <class T> constexpr std::string format_type() {
    if constexpr (std::is_pointer_v<T>) {
        using To = std::remove_pointer_t<T>;
        if constexpr (std::is_scalar_v<To>) return "*" + format_type<To>();
        else return "*?";
    } else return std::string{std::is_floating_point_v<T> ? 'f' : 'i', char('0' + sizeof(T))};
}
template <class Result, class... Parameter> constexpr bool matches(Result (*)(Parameter...), std::string go) {
    const std::string c = (format_type<Result>() + ... + (" " + format_type<Parameter>()));
    size_t at = 0;
    for (char expected : go) {
        if (expected == 'p' && c[at] == '*') at = std::min(c.find(' ', at), c.size());
        else if (expected == 'b' && (c[at] == '?' || c.substr(at, 2) == "i1")) at += c[at] == '?' ? 1 : 2;
        else if (at >= c.size() || expected != c[at++]) return false;
    }
    return at == c.size();
}
#define QUOTE(name) #name
#define EXPANDED(name) QUOTE(name)
`

// formatType gives a number's kind and size. "p" is any pointer, and "*b" one to bytes or to void.
func formatType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Uintptr, reflect.UnsafePointer:
		return "p"
	case reflect.String:
		return "*b"
	case reflect.Pointer:
		if t.Elem().Kind() == reflect.Uint8 {
			return "*b"
		}
		return "*" + formatType(t.Elem())
	case reflect.Float32:
		return "f4"
	}
	return fmt.Sprint("i", t.Size())
}

// Check compiles assertions against a header: that each function of the table has the name
// and the signature that C code gets, and each constant its value.
func Check[Table any](t *testing.T, header string, constants map[string]int, flags ...string) {
	t.Helper()
	program := fmt.Sprintf("#include <%s>\n%s", header, prelude)
	for field := range reflect.TypeFor[Table]().Fields() {
		signature := formatType(field.Type.Out(0))
		for parameter := range field.Type.Ins() {
			signature += " " + formatType(parameter)
		}
		// Where a header renames a function, the library's old one has another signature or meaning.
		symbol := field.Tag.Get("c")
		program += fmt.Sprintf(
			"static_assert(std::string_view(EXPANDED(%s)) == %q);\n",
			strings.TrimSuffix(symbol, "_v2"),
			symbol,
		)
		program += fmt.Sprintf("static_assert(matches(%s, %q));\n", symbol, signature)
	}
	for name, value := range constants {
		program += fmt.Sprintf("static_assert((long)%s == %d);\n", name, value)
	}
	compiler := exec.Command("c++", append(flags, "-std=c++20", "-w", "-fsyntax-only", "-xc++", "-")...)
	compiler.Stdin = strings.NewReader(program)
	if output, err := compiler.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
