package frame

import (
	"fmt"

	"github.com/go-gota/gota/dataframe"
	"github.com/go-gota/gota/series"
)

// FromGota copies a gota frame.
func FromGota(df dataframe.DataFrame) Frame {
	if df.Err != nil {
		return Failed(df.Err)
	}
	var f Frame
	for _, name := range df.Names() {
		source := df.Col(name)
		cells := make([]any, source.Len())
		for row := range cells {
			cells[row] = source.Val(row)
		}
		f.appendCells(name, cells)
	}
	return f.validated()
}

var gotaTypes = [...]series.Type{
	floatKind: series.Float, intKind: series.Int, boolKind: series.Bool, stringKind: series.String,
}

// Gota copies the frame into a gota frame. A status marker becomes a missing value.
func (f Frame) Gota() dataframe.DataFrame {
	if f.err != nil {
		return dataframe.DataFrame{Err: f.err}
	}
	columns := make([]series.Series, len(f.columns))
	for i, c := range f.columns {
		cells := c.cells()
		for row := range cells {
			if c.isMissing(row) {
				cells[row] = nil
			}
		}
		columns[i] = series.New(cells, gotaTypes[c.kind], c.name)
		if columns[i].Err != nil {
			return dataframe.DataFrame{Err: fmt.Errorf("column %q: %w", c.name, columns[i].Err)}
		}
	}
	return dataframe.New(columns...)
}
