//go:build !cgo

package main

import (
	"errors"

	"github.com/spf13/cobra"
)

var noKernel = errors.New("this build has no Jupyter kernel; it requires CGO_ENABLED=1 and libzmq")

func kernelCommands(string) []*cobra.Command {
	return []*cobra.Command{{
		Use: "install", Aliases: []string{"kernel"}, Hidden: true,
		RunE: func(*cobra.Command, []string) error { return noKernel },
	}}
}
