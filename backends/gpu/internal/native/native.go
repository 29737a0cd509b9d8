// Package native calls C libraries without cgo.
package native

import (
	"bytes"
	"fmt"
	"reflect"

	"github.com/ebitengine/purego"
)

// Bind loads a library, and fills each field of a struct of functions with the
// symbol that its tag `c` names.
func Bind(library string, functions any) error {
	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return err
	}
	for field, value := range reflect.ValueOf(functions).Elem().Fields() {
		symbol, err := purego.Dlsym(handle, field.Tag.Get("c"))
		if err != nil {
			return fmt.Errorf("%s is too old: %w", library, err)
		}
		purego.RegisterFunc(value.Addr().Interface(), symbol)
	}
	return nil
}

// String is the text in a buffer that C has filled.
func String(buffer []byte) string {
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(bytes.TrimSpace(text))
}
