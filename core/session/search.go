package session

import (
	"bytes"
	"cmp"
	"context"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"
	"unsafe"

	"dshkit/core"
	"dshkit/core/needle"
	"dshkit/core/redact"
)

// Query is a search of what was said in sessions.
type Query struct {
	Pattern       string
	Regex         bool
	CaseSensitive bool
	Scope         Scope
	Parts         []Part
	Limit         int // the most matches to give
	// Secrets says what to redact in a session that ran in cwd.
	Secrets func(cwd string) *redact.Redactor
}

// Match is one text of a conversation that holds the pattern.
type Match struct {
	ID      string     `json:"id"`
	Title   string     `json:"title"`
	Path    string     `json:"path"`
	Turn    int        `json:"turn"`
	Time    *time.Time `json:"time"`
	Part    Part       `json:"in"`
	Snippet string     `json:"snippet"`

	Start, End int `json:"-"` // of the match within Snippet
}

// Found is the outcome of a search.
type Found struct {
	Matches   []Match   `json:"matches"`   // of the last written session first
	Truncated bool      `json:"truncated"` // there are more than the limit
	Skipped   []Skipped `json:"skipped"`   // logs that were not read, or not whole
}

// Search looks through the logs of both homes.
func (h Homes) Search(ctx context.Context, query Query) (Found, error) {
	s, err := newSearcher(query)
	if err != nil {
		return Found{}, err
	}
	logs, skipped := h.logs(query.Scope)
	if s.notes, err = h.readNotes(); err != nil {
		skipped = append(skipped, Skipped{h.notesPath(), err.Error()})
	}
	matches, faults := make([][]Match, len(logs)), make([]error, len(logs))
	var count atomic.Int64
	err = scan(ctx, logs, func(i int, r *Reader, err error) bool {
		if faults[i] = err; err == nil {
			matches[i], faults[i] = s.search(r)
		}
		return count.Add(int64(len(matches[i]))) <= int64(query.Limit)
	})
	found := Found{Skipped: skipped}
	for i, log := range logs {
		if faults[i] != nil {
			found.Skipped = append(found.Skipped, Skipped{log.path, faults[i].Error()})
		}
		if found.Matches = append(found.Matches, matches[i]...); len(found.Matches) > query.Limit {
			found.Matches, found.Truncated = found.Matches[:query.Limit], true
			break
		}
	}
	return found, err
}

type searcher struct {
	Query
	pattern *regexp.Regexp
	needles needle.Set
	// disguises are what a row may hold in place of a needle.
	disguises []string
	notes     map[string]Notes
}

func newSearcher(query Query) (*searcher, error) {
	source, flags := query.Pattern, "(?m)"
	if !query.Regex {
		source = regexp.QuoteMeta(source)
	}
	s := &searcher{Query: query, disguises: []string{`\u`}}
	if !query.CaseSensitive {
		flags = "(?im)"
	}
	_, err := syntax.Parse(source, syntax.Perl) // alone, so that an error quotes what the user wrote
	if err == nil {
		s.pattern, err = regexp.Compile(flags + source)
	}
	if err != nil {
		return nil, core.Errorf(core.Usage, "%w", err).WithHint("the syntax is RE2's; leave out --regex to search for plain text")
	}
	parsed, _ := syntax.Parse(flags+source, syntax.Perl) // it has just compiled
	s.needles = needle.Required(parsed, func(r rune, fold bool) bool {
		if other, has := map[rune]string{'K': "\u212a", 'S': "\u017f"}[r]; fold && has {
			if !slices.Contains(s.disguises, other) {
				s.disguises = append(s.disguises, other)
			}
			return true
		}
		return r >= ' ' && !strings.ContainsRune(`"\/`, r) && needle.Fixed(r, fold) // JSON has short escapes for these
	})
	return s, nil
}

// clue returns the first place in data where a needle may stand, or -1. It spares nearly every row its decoding.
func (s *searcher) clue(data []byte) int {
	if slices.ContainsFunc(s.disguises, func(text string) bool { return bytes.Contains(data, []byte(text)) }) {
		return 0
	}
	return s.needles.Index(data)
}

// find locates the first match. Plain text cannot begin long before its needle, so regexp is spared what lies before.
func (s *searcher) find(text string) (start, end int, found bool) {
	clue, from := s.clue(unsafe.Slice(unsafe.StringData(text), len(text))), 0 // only read, and too long to copy
	if clue < 0 {
		return 0, 0, false
	} else if !s.Regex {
		from = max(0, clue-utf8.UTFMax*len(s.Pattern))
	}
	at := s.pattern.FindStringIndex(text[from:])
	if at == nil {
		return 0, 0, false
	}
	return from + at[0], from + at[1], true
}

func (s *searcher) search(r *Reader) (matches []Match, err error) {
	defer r.Close()
	if !s.Scope.covers(r.Header) {
		return nil, nil
	}
	secrets := sync.OnceValue(func() *redact.Redactor { return s.Secrets(r.Header.Cwd) })
	title, turn := Title{}, 0
	for event := range r.Events() {
		if event.Type == typeUser && title == (Title{}) {
			title.Opening, _ = promptIn(r, event)
		}
		switch {
		case event.Type == typeTurnStart:
			turn++
		case event.Type == typeTitle:
			title.Text = event.field("title").Str
		case len(matches) <= s.Limit && speaks(event.Type) && s.clue(event.Row) >= 0:
			said(r, event, func(part Part, text string) {
				if _, _, found := s.find(text); found && slices.Contains(s.Parts, part) {
					match := Match{ID: r.Header.ID, Path: r.path, Turn: turn, Time: TimeOf(event.at), Part: part}
					match.Snippet, match.Start, match.End = s.snippet(secrets().Text(text))
					matches = append(matches, match)
				}
			})
		}
	}
	for i := range matches {
		matches[i].Title = s.notes[r.Header.ID].titleOr(title, secrets())
	}
	return matches, cmp.Or(r.Err(), r.damage())
}

// snippet cuts one line out of text that is already redacted, since a cut could hide a secret from that.
func (s *searcher) snippet(text string) (line string, start, end int) {
	const margin, longest = 60, 200
	start, end, found := s.find(text)
	if end = min(end, start+longest); !found { // the match was in a secret
		start = max(0, strings.Index(text, "[REDACTED:"))
		end = start
	}
	from, to := max(0, start-margin), min(len(text), end+margin)
	before, match, after := flatten(text[from:start]), flatten(text[start:end]), flatten(text[end:to])
	if from > 0 {
		before = "…" + before
	}
	if to < len(text) {
		after += "…"
	}
	return before + match + after, len(before), len(before) + len(match)
}

// flatten drops the characters that a cut has split, and puts text on one line.
func flatten(text string) string {
	return strings.NewReplacer("\r\n", " ", "\n", " ", "\r", " ", "\t", " ").Replace(strings.ToValidUTF8(text, ""))
}
