package formats

import "github.com/decodelab/decodelab/analysis/internal/schema"

// parseSelection reads pp3.producer.v1: the time to choose tokens from synthetic logits.
func parseSelection(p *parser, file *row) {
	file.forEachObject("rows", func(r *row) {
		for _, kind := range []string{"sampled", "argmax"} {
			batch, depth := r.count("batch"), r.count("depth")
			process := schema.Process{
				Profile: schema.Profile{"case": kind, "batch": batch, "depth": depth},
				Setup:   schema.Setup{Tool: "pp3", Timed: "selection", Batch: batch},
			}
			milliseconds := r.positive(kind + ".median_ms")
			process.ReportValue(schema.Time, milliseconds/1e3)
			process.AddExtra("selection", kind)
			process.AddExtra("median_ms", schema.NilIfZero(milliseconds))
			process.AddExtra("p95_ms", schema.NilIfZero(r.positive(kind+".p95_ms")))
			process.AddExtra("depth", depth)
			p.add(process, r.line)
		}
	})
}
