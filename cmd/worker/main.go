// Command worker runs a notebook's cells. The kernel builds and starts it.
package main

import (
	"context"
	"fmt"
	"html"

	"github.com/go-gota/gota/dataframe"
	"github.com/janpfeifer/gonb/gonbui"
	"github.com/janpfeifer/gonb/gonbui/protocol"
	"gonum.org/v1/plot"

	"github.com/decodelab/decodelab/analysis/frame"
	"github.com/decodelab/decodelab/analysis/plots"
	"github.com/decodelab/decodelab/engine/progress"
	"github.com/decodelab/decodelab/kernel/worker"
)

func main() {
	worker.Serve(worker.Options{
		Context:     progress.With(context.Background(), newProgressBar),
		Displayable: toDisplayable,
		ListColumns: listColumns,
	})
}

func listColumns(value any) []string {
	if table, isFrame := toDisplayable(value).(frame.Frame); isFrame {
		return table.Names()
	}
	return nil
}

func toDisplayable(value any) any {
	switch value := value.(type) {
	case dataframe.DataFrame:
		return frame.FromGota(value)
	case *plot.Plot:
		if value != nil {
			return plots.FromGonum(value)
		}
	}
	return value
}

func newProgressBar() func(progress.Status) {
	id := gonbui.UniqueId()
	return func(s progress.Status) {
		markup := "<small>" + html.EscapeString(s.String()) + "</small>"
		if s.Total > 0 {
			markup = fmt.Sprintf(`<progress value="%d" max="%d"></progress> %s`, s.Done, s.Total, markup)
		}
		gonbui.SendData(&protocol.DisplayData{DisplayID: id, Data: map[protocol.MIMEType]any{
			protocol.MIMETextPlain: s.String(),
			protocol.MIMETextHTML:  markup,
		}})
		gonbui.Sync()
	}
}
