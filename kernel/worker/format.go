package worker

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

const (
	maxDisplayedItems = 1000
	maxDisplayedBytes = 20_000
	maxDisplayedDepth = 30
)

// formatValue is fmt's %+v, except that it truncates a value that is very large or cyclic.
func formatValue(value any) string {
	var p printer
	p.print(reflect.ValueOf(value), 0)
	return p.String()
}

type printer struct{ strings.Builder }

func (p *printer) isFull() bool { return p.Len() > maxDisplayedBytes }

func (p *printer) leaf(text string) {
	if remaining := max(maxDisplayedBytes-p.Len(), 100); len(text) > remaining {
		text = fmt.Sprintf("%s … %d more bytes", strings.ToValidUTF8(text[:remaining], ""), len(text)-remaining)
	}
	p.WriteString(text)
}

func (p *printer) print(v reflect.Value, depth int) {
	if !v.IsValid() {
		p.WriteString("<nil>")
		return
	}
	if v.CanInterface() {
		switch value := v.Interface(); value.(type) {
		case fmt.Formatter, fmt.Stringer, error:
			p.leaf(fmt.Sprintf("%+v", value))
			return
		}
	}
	if depth > maxDisplayedDepth {
		p.WriteString("…")
		return
	}
	switch v.Kind() {
	case reflect.Interface:
		p.print(v.Elem(), depth+1)
	case reflect.Pointer:
		composite := []reflect.Kind{reflect.Struct, reflect.Slice, reflect.Array, reflect.Map}
		if depth == 0 && slices.Contains(composite, v.Elem().Kind()) {
			p.WriteString("&")
			p.print(v.Elem(), 1)
		} else if v.IsNil() {
			p.WriteString("<nil>")
		} else {
			fmt.Fprintf(p, "%#x", v.Pointer())
		}
	case reflect.Struct:
		p.list("{", "}", v.NumField(), func(i int) {
			p.WriteString(v.Type().Field(i).Name + ":")
			p.print(v.Field(i), depth+1)
		})
	case reflect.Slice, reflect.Array:
		p.list("[", "]", v.Len(), func(i int) { p.print(v.Index(i), depth+1) })
	case reflect.Map:
		entries := sortedEntries(v)
		p.list("map[", "]", v.Len(), func(i int) {
			p.print(entries[i][0], depth+1)
			p.WriteString(":")
			p.print(entries[i][1], depth+1)
		})
	case reflect.String:
		p.leaf(v.String())
	default:
		p.leaf(fmt.Sprintf("%+v", v))
	}
}

func (p *printer) list(opening, closing string, count int, item func(i int)) {
	p.WriteString(opening)
	printed := 0
	for ; printed < min(count, maxDisplayedItems) && !p.isFull(); printed++ {
		if printed > 0 {
			p.WriteString(" ")
		}
		item(printed)
	}
	p.WriteString(closing)
	if printed < count {
		fmt.Fprintf(p, " … %d items in all", count)
	}
}

// sortedEntries returns at most maxDisplayedItems entries, sorted by key. In a larger map they are arbitrary.
func sortedEntries(v reflect.Value) (entries [][2]reflect.Value) {
	for key, value := range v.Seq2() {
		entries = append(entries, [2]reflect.Value{key, value})
		if len(entries) == maxDisplayedItems {
			break
		}
	}
	slices.SortFunc(entries, func(first, second [2]reflect.Value) int {
		a, b := first[0], second[0]
		switch {
		case a.CanInt():
			return cmp.Compare(a.Int(), b.Int())
		case a.CanUint():
			return cmp.Compare(a.Uint(), b.Uint())
		case a.CanFloat():
			return cmp.Compare(a.Float(), b.Float())
		default:
			return strings.Compare(fmt.Sprint(a), fmt.Sprint(b))
		}
	})
	return entries
}
