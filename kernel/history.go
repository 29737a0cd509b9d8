//go:build cgo

package kernel

import (
	"regexp"
	"slices"
	"strings"
)

// history has the numbered cells since the kernel started. It is never written to disk.
type history []historyEntry

type historyEntry struct {
	input  string
	output any // text, or nil
}

type historyQuery struct {
	Access               string `json:"hist_access_type"`
	Output, Unique       bool
	Session, Start, Stop int
	N                    int
	Pattern              string
}

// currentSession is the only history session. A query may also refer to it as 0.
const currentSession = 1

func (h history) find(q historyQuery) []any {
	pattern := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(q.Pattern))
	glob := regexp.MustCompile("(?s)^" + pattern + "$")
	found := []any{}
	seen := map[string]bool{}
	for i, entry := range slices.Backward(h) {
		line := i + 1
		if q.Access != "range" && q.N > 0 && len(found) == q.N {
			break
		}
		inRange := q.Session >= 0 && q.Session <= currentSession && line >= q.Start && (q.Stop <= 0 || line < q.Stop)
		matches := (q.Pattern == "" || glob.MatchString(entry.input)) && (!q.Unique || !seen[entry.input])
		if q.Access == "range" && !inRange || q.Access == "search" && !matches {
			continue
		}
		seen[entry.input] = true
		if q.Output {
			found = append(found, []any{currentSession, line, []any{entry.input, entry.output}})
		} else {
			found = append(found, []any{currentSession, line, entry.input})
		}
	}
	slices.Reverse(found)
	return found
}
