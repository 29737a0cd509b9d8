package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/pflag"

	"github.com/decodelab/decodelab/engine/bench"
)

const armUsage = "the engine's flags, with --binary for another build; a command; or a server's URL and flags"

func isServerArm(text string) bool {
	text = strings.ToLower(strings.TrimLeft(text, ` "'`))
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://")
}

// parseArm reads the value of --arm, --baseline or --candidate. Its flags override the shared ones.
func (e *experimentFlags) parseArm(flagName, text string) (bench.Arm, error) {
	words, err := shellquote.Split(text)
	var arm bench.Arm
	switch {
	case err != nil:
	case isServerArm(text):
		arm, err = e.parseServerArm(words)
	case len(words) > 0 && !strings.HasPrefix(words[0], "-"):
		arm = e.makeCommandArm(words)
	default:
		arm, err = e.parseEngineArm(words)
	}
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flagName, err) // text is omitted, since it may contain a secret
	}
	return arm, nil
}

func parseArmFlags(words []string, defineFlags func(*pflag.FlagSet)) error {
	flags := pflag.NewFlagSet("arm", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	defineFlags(flags)
	if err := flags.Parse(words); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("%q is not a flag", flags.Arg(0))
	}
	return nil
}

func (e *experimentFlags) parseServerArm(words []string) (bench.Arm, error) {
	server := e.server
	server.URL = words[0]
	err := parseArmFlags(words[1:], func(flags *pflag.FlagSet) {
		flags.StringVar(&server.Model, "model", e.config.Model, "")
		flags.StringVar(&server.Name, "name", "", serverNameUsage)
		addServerFlags(flags, &server)
	})
	return server, err
}

// makeCommandArm replaces the placeholders that have one value for all workloads.
func (e *experimentFlags) makeCommandArm(words []string) bench.Command {
	var replacements []string
	values := map[string]string{"{model}": e.config.Model, "{device}": e.config.Device, "{dtype}": e.config.DType}
	for placeholder, value := range values {
		if value != "" {
			replacements = append(replacements, placeholder, value)
		}
	}
	replacer := strings.NewReplacer(replacements...)
	for i, word := range words {
		words[i] = replacer.Replace(word)
	}
	return words
}

func (e *experimentFlags) parseEngineArm(words []string) (bench.Arm, error) {
	build := bench.Build{Config: e.config}
	err := parseArmFlags(words, func(flags *pflag.FlagSet) {
		addGridSettingFlags(flags, &build.Config)
		addDecodeFlags(flags, &build.Config)
		flags.StringVar(&build.Binary, "binary", "", "")
	})
	switch {
	case err != nil:
		return nil, err
	case build.Config.Model == "" && e.grid.Models == nil:
		return nil, errors.New("--model is required")
	case build.Binary == "":
		return build.Config, nil
	}
	return build, nil
}
