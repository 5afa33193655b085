// Package redact keeps secrets out of what dshkit stores and shares. It replaces
// the values that it knows and the shapes that it recognises, and never guesses:
// the same text always gives the same result.
package redact

import (
	"cmp"
	"slices"
	"strings"

	"dshkit/core"
)

// A Redactor finds secrets in text. It is safe for concurrent use. A nil one replaces nothing.
type Redactor struct {
	// Rules are filed under a hash of their first three bytes. Clean text meets only the bit set.
	filed [1 << 16 / 8]byte
	rules map[uint16][]rule
}

// A rule is a known value, or the opening of a shape.
type rule struct {
	name, literal string
	shape         *shape
}

// A Finding is one secret in a text.
type Finding struct {
	Name   string // of the variable or the shape
	Offset int    // in bytes
	end    int
	known  bool
}

// New returns a Redactor that knows the secrets in vars and in the .env files of dirs.
func New(vars core.Vars, dirs ...string) *Redactor {
	r := &Redactor{rules: map[uint16][]rule{}}
	for _, dir := range dirs {
		vars = slices.Concat(vars, dotenvVars(dir))
	}
	// Sorted, so that a value with two names gets the same one in any environment.
	for _, pair := range slices.Sorted(slices.Values(vars)) {
		name, value, _ := strings.Cut(pair, "=")
		for _, secret := range secretsIn(name, strings.TrimSpace(value)) {
			for _, spelling := range spellings(secret) {
				r.add(rule{name: markerName(name), literal: spelling})
			}
		}
	}
	for _, shape := range shapes() {
		for _, opening := range shape.openings {
			r.add(rule{shape.name, opening, &shape})
		}
	}
	return r
}

func (r *Redactor) add(rule rule) {
	key := hash(rule.literal[0], rule.literal[1], rule.literal[2])
	r.filed[key/8] |= 1 << (key % 8)
	r.rules[key] = append(r.rules[key], rule)
}

// hash ignores letter case.
func hash(a, b, c byte) uint16 {
	return uint16((uint32(a)<<16 | uint32(b)<<8 | uint32(c) | 0x202020) * 0x9e3779b1 >> 16)
}

// Text replaces each secret in text by a marker, [REDACTED:name].
func (r *Redactor) Text(text string) string { return r.replace(text, false) }

// Lines is Text for numbered lines: a secret that spans several leaves a marker on each.
func (r *Redactor) Lines(text string) string { return r.replace(text, true) }

func (r *Redactor) replace(text string, keepLines bool) string {
	if r == nil {
		return text
	}
	// Taking one secret out can lay bare another that was glued to it.
	for findings := r.Find(text); len(findings) > 0; findings = r.Find(text) {
		var redacted strings.Builder
		done := 0
		for _, finding := range findings {
			redacted.WriteString(text[done:finding.Offset])
			marker := markerOpening + finding.Name + "]"
			if redacted.WriteString(marker); keepLines {
				redacted.WriteString(strings.Repeat("\n"+marker, strings.Count(text[finding.Offset:finding.end], "\n")))
			}
			done = finding.end
		}
		redacted.WriteString(text[done:])
		text = redacted.String()
	}
	return text
}

// Find lists the secrets in text, in order. Those that overlap count as one.
func (r *Redactor) Find(text string) []Finding {
	var findings []Finding
	for offset, piece := range betweenMarkers(text) {
		for _, finding := range merge(r.scan(piece)) {
			finding.Offset += offset
			finding.end += offset
			findings = append(findings, finding)
		}
	}
	return findings
}

func (r *Redactor) scan(text string) []Finding {
	var findings []Finding
	examined := map[*shape]int{} // no shape reads the same text twice
	for at := r.nextCandidate(text, 0); at < len(text); at = r.nextCandidate(text, at+1) {
		for _, rule := range r.rules[hash(text[at], text[at+1], text[at+2])] {
			opening := text[at:min(at+len(rule.literal), len(text))]
			switch {
			case rule.shape == nil && opening == rule.literal:
				findings = append(findings, Finding{rule.name, escapeStart(text, at), at + len(opening), true})
			case rule.shape != nil && strings.EqualFold(opening, rule.literal) && at >= examined[rule.shape]:
				start, end := rule.shape.match(text, at)
				examined[rule.shape] = end
				if start < end {
					findings = append(findings, Finding{rule.name, start, end, false})
				}
			}
		}
	}
	return findings
}

func (r *Redactor) nextCandidate(text string, from int) int {
	for at := from; at+2 < len(text); at++ {
		if key := hash(text[at], text[at+1], text[at+2]); r.filed[key/8]&(1<<(key%8)) != 0 {
			return at
		}
	}
	return len(text)
}

// escapeStart moves at back to the start of a backslash escape that it would cut in two.
func escapeStart(text string, at int) int {
	from := max(at-len(`\u000`), 0)
	slash := from + strings.LastIndexByte(text[from:at], '\\')
	if slash < from || slash < at-1 && text[slash+1] != 'u' {
		return at
	}
	if run := slash + 1 - len(strings.TrimRight(text[:slash], `\`)); run%2 == 0 {
		return at
	}
	return slash
}

// merge joins findings that overlap. A variable's name says more than a shape's.
func merge(findings []Finding) []Finding {
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Or(a.Offset-b.Offset, b.end-a.end) })
	var merged []Finding
	for _, next := range findings {
		if len(merged) == 0 || next.Offset >= merged[len(merged)-1].end {
			merged = append(merged, next)
			continue
		}
		last := &merged[len(merged)-1]
		last.end = max(last.end, next.end)
		if next.known && !last.known {
			last.Name, last.known = next.Name, true
		}
	}
	return merged
}
