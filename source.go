// Package decodelab embeds the toolkit's source and the example notebooks. The kernel builds
// its worker and the cells from that source, so the binary needs no checkout.
package decodelab

import "embed"

//go:generate go run ./cmd/embedgen

// Examples contains the notebooks directory.
//
//go:embed notebooks/*.ipynb notebooks/data
var Examples embed.FS
