package formats

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// documentContext is what the text above a result says about it.
type documentContext struct {
	headings [6]string // by level
	caption  string
	// section joins the headings and the caption.
	section string
	inFence bool
	// hints last until they are replaced. tableHints also end at a heading or a table.
	hints, tableHints hints
}

// hints come from log lines and command lines.
type hints struct {
	model     string // a name, or the path of a GGUF file
	hardware  string
	arguments string // the "name = value" list that llama-batched-bench and llama-sweep-bench print
}

const sectionSeparator = " / "

var (
	headingPattern = regexp.MustCompile(`^(#{1,6})\s+(.+?)[\s#]*$`)
	captionPattern = regexp.MustCompile(
		`^(?:(?:<details>\s*)?<summary>(.+)</summary>|\*\*([^*]+?):?\*\*:?|[-*]?\s*([\pL\pN][^:|_\t]*):)$`)
	modelFilePattern = regexp.MustCompile(
		`(?:\s-m|--model|\sfrom|loading model:?)[ =]+['"]?([^\s'",]+\.gguf)\b|\s-hf\s+(\S+)`)
	modelOptionPattern = regexp.MustCompile(
		`(?:--model(?:-path)?[ =]|ollama run (?:--verbose )?) *['"]?([\w./~][^\s'"\\]*)`)
	modelLinePattern = regexp.MustCompile(`^[-*\s]*Model\**:[*\s]*(?:https://huggingface\.co/)?([^\s|]+)$`)
	devicePattern    = regexp.MustCompile(`^(?:Device 0: ([^,]+),|ggml_vulkan: 0 = ([^|]+?) \([^()]*\) \|)`)
	modelNamePattern = regexp.MustCompile(`(?i)^\S*(\d[bm]\b|gguf)\S*$`)
	linkPattern      = regexp.MustCompile(`\[([^\]]*)\]\([^)]*\)|</?\w+>`)
)

// parseTitle returns a heading with its level, or a caption with level 0. In a code fence a
// line that starts with # is a comment, and so a caption.
func (c *documentContext) parseTitle(line string) (title string, level int) {
	const maxCaptionBytes = 100
	if line[0] == '#' {
		if match := headingPattern.FindStringSubmatch(line); match != nil {
			title = match[2]
			if !c.inFence {
				level = len(match[1])
			}
		}
	} else if len(line) <= maxCaptionBytes && strings.ContainsAny(line[len(line)-1:], ":*>") {
		if match := captionPattern.FindStringSubmatch(line); match != nil {
			title = cmp.Or(match[1], match[2], match[3])
		}
	}
	if title == "" {
		return "", 0
	}
	return strings.ToValidUTF8(strings.Trim(linkPattern.ReplaceAllString(title, "$1"), "*`: "), "\uFFFD"), level
}

func (c *documentContext) startsSection(line string) bool {
	_, level := c.parseTitle(line)
	return level > 0
}

// update takes a line that is not empty.
func (c *documentContext) update(line string) {
	if strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~") {
		c.inFence = !c.inFence
		return
	}
	if line[0] == '|' || line[0] == '"' { // a row of a table or of a CSV
		return
	}
	if title, level := c.parseTitle(line); title != "" {
		c.setTitle(title, level)
	}
	found := findHints(line)
	c.hints.merge(found)
	c.tableHints.merge(found)
}

func (c *documentContext) setTitle(title string, level int) {
	c.caption = title
	if level > 0 {
		c.caption = ""
		c.headings[level-1] = title
		clear(c.headings[level:])
		c.tableHints = hints{}
	}
	titles := append(slices.Clone(c.headings[:]), c.caption)
	c.section = strings.Join(slices.DeleteFunc(titles, func(title string) bool { return title == "" }), sectionSeparator)
}

func findHints(line string) (found hints) {
	if strings.Contains(line, ".gguf") || strings.Contains(line, " -hf ") {
		if match := modelFilePattern.FindStringSubmatch(line); match != nil {
			found.model = match[1] + match[2]
		}
	}
	if found.model == "" && (strings.Contains(line, "--model") || strings.Contains(line, "ollama run ")) {
		if match := modelOptionPattern.FindStringSubmatch(line); match != nil {
			found.model = match[1]
		}
	}
	if strings.Contains(line, "Model") {
		if match := modelLinePattern.FindStringSubmatch(line); match != nil {
			found.model = strings.Trim(match[1], "`*")
		}
	}
	if strings.HasPrefix(line, "Device 0") || strings.HasPrefix(line, "ggml_vulkan") {
		if match := devicePattern.FindStringSubmatch(line); match != nil {
			found.hardware = match[1] + match[2]
		}
	}
	if index := strings.Index(line, ": n_kv_max = "); index >= 0 {
		found.arguments = line[index+len(": "):]
	}
	return found
}

func (h *hints) merge(newer hints) {
	h.model = cmp.Or(newer.model, h.model)
	h.hardware = cmp.Or(newer.hardware, h.hardware)
	h.arguments = cmp.Or(newer.arguments, h.arguments)
}

// takeTableHints returns the hints for a table that starts here. Without a stated model, the
// nearest title that looks like a model's name is taken as one.
func (c *documentContext) takeTableHints() hints {
	taken := c.tableHints
	c.tableHints = hints{}
	for _, title := range slices.Backward(strings.Split(c.section, sectionSeparator)) {
		if taken.model == "" && modelNamePattern.MatchString(title) {
			taken.model = title
		}
	}
	return taken
}

// logSection is the section for a tool that also prints generated text, whose headings say nothing
// about the timings. Such output has a section only if it was pasted into a code fence.
func (c *documentContext) logSection() string {
	if c.inFence {
		return c.section
	}
	return ""
}

// trimCommonSections removes the titles that all results share, such as a dated document title,
// so that two reports match section by section. The last title stays.
func (p *parser) trimCommonSections() {
	var common []string
	for i := range p.Processes {
		if i > 0 && p.Processes[i].Origin.Section == p.Processes[i-1].Origin.Section {
			continue
		}
		titles := strings.Split(p.Processes[i].Origin.Section, sectionSeparator)
		if i == 0 {
			common = titles
		}
		length := 0
		for length < min(len(common), len(titles)-1) && common[length] == titles[length] {
			length++
		}
		common = common[:length]
	}
	if len(common) == 0 {
		return
	}
	prefix := strings.Join(common, sectionSeparator) + sectionSeparator
	for i := range p.Processes {
		p.Processes[i].Origin.Section = strings.TrimPrefix(p.Processes[i].Origin.Section, prefix)
	}
}
