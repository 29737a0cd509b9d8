// Package redact removes secrets, directories, and user and host names from what a run file stores.
package redact

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const mask = "…"

const (
	// secretName matches HF_TOKEN, api-key and Password, but not max-tokens, tokenizer or prompt-token-count.
	secretName = `(?:[\w-]*(?:token|key|secret|passw(?:or)?d|passphrase|credentials?|auth|authorization|cookie)` +
		`|[\w-]+[_-](?:pass|pwd|pat)|pass)`
	secretValue = `("[^"]*"|'[^']*'|[^\s"',;&]+)`
)

var (
	secretFlag     = regexp.MustCompile(`(?i)^(?:--?` + secretName + `|-hft)$`)
	secretVariable = regexp.MustCompile(`(?i)^` + secretName + `$`)
	// The first group of each pattern is a secret.
	secretPatterns = []*regexp.Regexp{
		regexp.MustCompile(`(?i)(?:\bbearer|authorization["']?: *["']?(?:basic|token)) +` + secretValue),
		regexp.MustCompile(`(?i)\b` + secretName + `(?:=|["']: *)` + secretValue),
		regexp.MustCompile(`(?i)\b(?:[\w-]*api[_-]?key|x-[\w-]*(?:token|key|secret)|cookie|password): *` + secretValue),
		regexp.MustCompile(`(?i)(?:^|\s)(?:--?` + secretName + `|-hft)\s+` + secretValue),
		regexp.MustCompile(`(?:^|\s)(?:-u|--user)[\s=]+["']?([^\s"':]+:[^\s"']+)`),
		regexp.MustCompile(`://([^\s/]+)@`),
		regexp.MustCompile(`://[^\s?"']+\?([^\s"']+)`),
		regexp.MustCompile(`\b((?:hf_|sk-|gh[pousr]_|github_pat_|glpat-)[\w-]{16,})`),
	}

	// The first group of both patterns is the text before the path.
	directoryPattern = regexp.MustCompile(`(^|[\s"'=:(,<>@\[]|\s-\w|^-\w)` +
		`(?:~[\w-]*|\.\.?|\$\{?\w+\}?)?(?:/[^\s/"',:]+)*/([^\s/])`)
	relativePathPattern = regexp.MustCompile(`(^|[\s"'=(,<>\[])([\w.+-]+(?:/[\w.+{}-]+)+/?)`)
	extensionPattern    = regexp.MustCompile(`\.[a-z]{2,}$`)
	wordPattern         = regexp.MustCompile(`[\w.-]*\w`)
)

// isPath distinguishes a path from a Hugging Face name, which has one slash and is not on disk.
func isPath(text string) bool {
	first, rest, hasSlash := strings.Cut(text, "/")
	if !hasSlash || strings.Contains(text, "://") {
		return false
	}
	if first == "" || first[0] == '~' || strings.Contains(rest, "/") || extensionPattern.MatchString(rest) {
		return true
	}
	_, err := os.Stat(first)
	return err == nil
}

// ModelPath reduces a path to the model's name, and leaves a Hugging Face name unchanged.
func ModelPath(model string) string {
	if !isPath(model) {
		return model
	}
	model = filepath.Clean(model)
	if filepath.Base(model) == "config.json" && filepath.Dir(model) != "." {
		model = filepath.Dir(model)
	}
	if home, _ := os.UserHomeDir(); model == home {
		return "~"
	}
	return filepath.Base(model)
}

// Redactor redacts the text of one experiment.
type Redactor struct {
	secrets       []string
	directories   []string // these may contain spaces, which the patterns do not match
	personalNames []string
}

// New returns a Redactor for an experiment with these models and commands. It also removes the
// secrets of the commands and of the environment wherever a program prints them.
func New(models []string, commands ...[]string) *Redactor {
	const minEnvironmentSecretLength = 8
	r := &Redactor{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if secretVariable.MatchString(name) && len(value) >= minEnvironmentSecretLength {
			r.secrets = append(r.secrets, value)
		}
	}
	paths := slices.Clone(models)
	for _, command := range commands {
		for i, arg := range command {
			maskArgument(command, i, func(secret string) { r.secrets = append(r.secrets, secret) })
			_, value := cutAssignment(arg)
			paths = append(paths, value)
			if i > 0 && (command[i-1] == "-m" || command[i-1] == "--model") || strings.HasPrefix(arg, "--model=") {
				models = append(slices.Clip(models), value)
			}
		}
	}
	for _, path := range paths {
		dir := filepath.Dir(filepath.Clean(path))
		if _, err := os.Stat(dir); err == nil && strings.Contains(dir, " ") {
			r.directories = append(r.directories, dir+"/")
		}
	}
	// Masking a short secret everywhere would garble unrelated text.
	r.secrets = slices.DeleteFunc(r.secrets, func(secret string) bool { return len(secret) < 6 })
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	slices.SortFunc(r.secrets, longestFirst)
	slices.SortFunc(r.directories, longestFirst)
	r.personalNames = slices.DeleteFunc(listPersonalNames(), func(name string) bool {
		return slices.ContainsFunc(models, func(model string) bool { return filepath.Base(ModelPath(model)) == name })
	})
	return r
}

func listPersonalNames() []string {
	home, _ := os.UserHomeDir() // each is empty if it is unknown
	host, _ := os.Hostname()
	shortHost, _, _ := strings.Cut(host, ".")
	names := []string{filepath.Base(home), host, shortHost, os.Getenv("USER")}
	if current, err := user.Current(); err == nil {
		names = append(names, current.Username)
	}
	return slices.DeleteFunc(names, func(name string) bool { return len(name) < 2 || name == "localhost" })
}

// cutAssignment splits --flag=value or NAME=value after the equals sign. Any other arg is all value.
func cutAssignment(arg string) (prefix, value string) {
	index := strings.IndexAny(arg, "= /")
	if index < 0 || arg[index] != '=' {
		return "", arg
	}
	return arg[:index+1], arg[index+1:]
}

func maskSecrets(text string, onSecret func(string)) string {
	for _, pattern := range secretPatterns {
		for _, match := range slices.Backward(pattern.FindAllStringSubmatchIndex(text, -1)) {
			if strings.HasPrefix(text[match[2]:], mask) {
				continue
			}
			onSecret(strings.Trim(text[match[2]:match[3]], `"'`))
			text = text[:match[2]] + mask + text[match[3]:]
		}
	}
	return text
}

func maskArgument(args []string, index int, onSecret func(string)) string {
	arg, previous := args[index], args[max(index-1, 0)]
	isUserAndPassword := (previous == "-u" || previous == "--user") && strings.Contains(arg, ":")
	if index > 0 && !strings.HasPrefix(arg, "--") && (secretFlag.MatchString(previous) || isUserAndPassword) {
		onSecret(arg)
		return mask
	}
	prefix, value := cutAssignment(arg)
	if secretVariable.MatchString(strings.TrimSuffix(prefix, "=")) && previous != "-c" {
		onSecret(value)
		return prefix + mask
	}
	return maskSecrets(arg, onSecret)
}

// MaskSecrets returns a command without its secrets, and otherwise unchanged.
func MaskSecrets(args []string) (masked []string) {
	for i := range args {
		masked = append(masked, maskArgument(args, i, func(string) {}))
	}
	return masked
}

// Command formats a redacted command line.
func (r *Redactor) Command(args []string) string {
	masked := MaskSecrets(args)
	for i, arg := range masked {
		if prefix, value := cutAssignment(arg); !strings.ContainsAny(value, " \n,:") {
			arg = prefix + ModelPath(value)
		}
		masked[i] = r.Text(arg)
	}
	return strings.Join(masked, " ")
}

// Setting redacts the value of a tool's setting. A model's name is kept even if it is the user's.
func (r *Redactor) Setting(name, value string) string {
	switch {
	case secretVariable.MatchString(name):
		return mask
	case strings.Contains(name, "model"):
		return ModelPath(maskSecrets(value, func(string) {}))
	}
	return r.Command([]string{value})
}

// Text redacts a message.
func (r *Redactor) Text(text string) string {
	for _, secret := range r.secrets {
		text = strings.ReplaceAll(text, secret, mask)
	}
	for _, dir := range r.directories {
		text = strings.ReplaceAll(text, dir, "")
	}
	text = maskSecrets(text, func(string) {})
	text = directoryPattern.ReplaceAllString(text, "$1$2")
	text = relativePathPattern.ReplaceAllStringFunc(text, func(match string) string {
		groups := relativePathPattern.FindStringSubmatch(match)
		return groups[1] + ModelPath(groups[2])
	})
	// Only complete words match, so the user "llama" does not affect the model "llama-3".
	return wordPattern.ReplaceAllStringFunc(text, func(word string) string {
		if slices.Contains(r.personalNames, word) {
			return mask
		}
		return word
	})
}
