package cassette

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"dshkit/core"
)

// mask takes volatile text out before two texts are compared.
type mask struct {
	pattern     *regexp.Regexp
	replacement string
}

type masks []mask

func (ms masks) apply(text string) string {
	for _, m := range ms {
		text = m.pattern.ReplaceAllString(text, m.replacement)
	}
	return text
}

// CheckIgnore refuses patterns of volatile text that cannot be compiled.
func CheckIgnore(patterns []string) error {
	_, err := compileMasks(patterns)
	return err
}

func compileMasks(patterns []string) (masks, error) {
	var compiled masks
	for _, pattern := range patterns {
		if _, err := regexp.Compile(pattern); err != nil {
			return nil, core.Errorf(core.Usage, "bad pattern to ignore: %v", err).WithHint("patterns are in Go's RE2 syntax")
		}
		compiled = append(compiled, mask{regexp.MustCompile("(?m)" + pattern), "…"})
	}
	return compiled, nil
}

// shellMasks are what differs between two runs of the same command. Each is tied
// to the line of the program that prints it: any other duration may be a result.
var shellMasks = sync.OnceValue(func() masks {
	const duration = `\d+(?:\.\d+)? ?(?:ms|s|µs|m \d+s)`
	return masksOf([][2]string{
		// go test
		{`^((?:ok|FAIL)\s+\S+\s+)(?:` + duration + `|\(cached\))`, "$1…"},
		{`^go: downloading .*\n?`, ""},
		{`^=== (?:PAUSE|CONT|NAME) .*\n?`, ""},
		// go test, jest, mocha and node --test, after a test's name; some leave it out when it is short
		{`^(\s*(?:--- [A-Z]+:|PASS|FAIL|[✓✔√✕✖×○▶]|\d+\)) .*?) \(?` + duration + `\)?$`, "$1"},
		{`^(\s*(?:Time:|Duration|Start at|(?:[#ℹ] )?duration_ms:?)) +\d.*$`, "$1 …"},
		{`^(\s*\d+ passing) \(` + duration + `\)$`, "$1"},
		// pytest, whose padding follows the length of the time
		{`^(?:=+ )?(.*(?:passed|failed|errors?|skipped|deselected|tests ran|warnings?) in )` + duration + `(?: \([\d:]+\))?(?: =+)?$`, "$1…"},
		{`^=+ slowest (?:\d+ )?durations =+\n(?:(?:[\d.]+s .*|\(\d+ durations .*)?\n)*`, ""},
		// unittest, cargo and npm
		{`^((?:Ran \d+ tests?|test result: .* finished|\s*Finished .*) in )` + duration + `$`, "$1…"},
		{`^(?:(?:added|removed|changed) \d+ package|up to date).* in ` + duration + `$`, "… in …"},
		{`^ +(?:Compiling|Checking|Downloading|Downloaded|Updating|Locking|Blocking) .*\n?`, ""},
		{`(/deps/\w+)-[0-9a-f]{16}\b`, "$1-…"},
		{`^(thread '.*') \(\d+\)`, "$1"},
		{`^note: run with .RUST_BACKTRACE=1. .*\n?`, ""}, // for whichever test panics first
		{`^test .* has been running for over \d+ seconds\n?`, ""},
		// ls -l, as far as the name
		{`^[-dl][-rwxsStT]{9}\S* +\d+ \S+ +\S+ +\d+ (?:\S+ +\d+ +[\d:]+|[\d-]+ [\d:]+) `, "… "},
		{`^total \d+\n… `, "… "},
		// git commit, whose branch and id are new each time
		{`^\[[^\]\n]+ [0-9a-f]{7,}\] `, "[…] "},
		// temporary paths and memory addresses
		{`(^|[^\w./}-])(?:\{\{tmp\}\}|/tmp|(?:/private)?/var/folders)/[^\s"':,)]*`, "$1…"},
		{`\b0x[0-9a-f]{9,12}\b`, "0x…"},
		// the marker of a stream that held nothing but the above
		{`^\[stderr\]\n?`, ""},
	})
})

func masksOf(rules [][2]string) masks {
	var ms masks
	for _, rule := range rules {
		ms = append(ms, mask{regexp.MustCompile("(?m)" + rule[0]), rule[1]})
	}
	return ms
}

// inAnyOrder sorts the lines in which a test runner reports tests that ran in parallel.
func inAnyOrder(text string) string {
	reports, progress := parallelReports()
	return reports.ReplaceAllStringFunc(text, func(report string) string {
		lines := slices.DeleteFunc(strings.Split(report, "\n"), progress.MatchString)
		slices.Sort(lines)
		return strings.Join(lines, "\n")
	})
}

var parallelReports = sync.OnceValues(func() (reports, progress *regexp.Regexp) {
	reports = regexp.MustCompile("(?m)" + strings.Join([]string{
		`^(?:=== RUN|--- (?:PASS|FAIL|SKIP):) (?s:.*?)^(?:PASS|FAIL)$`, // go test
		`^running \d+ tests$(?s:.*?)^test result: .*`,                  // cargo
		`^(?:PASS|FAIL) \S(?s:.*?)^Test Suites: .*`,                    // jest
	}, "|"))
	return reports, regexp.MustCompile(`^[.iF]*(?: \d+/\d+)?$`) // blank lines, and the dots of cargo test -q
})

// withoutMentions drops the lines of a listing or a search that name one of the files.
func withoutMentions(text string, files map[string]bool) string {
	if len(files) == 0 {
		return text
	}
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if !mentions(line, files) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// mentions looks at whole parts of a path as well as at words, since a name may hold spaces.
func mentions(line string, files map[string]bool) bool {
	for part := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune("\t\n/:", r) }) {
		for more := true; more; _, part, more = strings.Cut(part, " ") {
			if word, _, _ := strings.Cut(part, " "); files[part] || files[word] {
				return true
			}
		}
	}
	return false
}
