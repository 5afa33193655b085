package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"dshkit/core/agent"
	"dshkit/core/needle"
)

const (
	maxShownMatches = 250
	maxMatches      = 10_000 // the search ends here
	maxMatchBytes   = 2000
)

type grepArgs struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
	Include string `json:"include"`
}

// match is a line that grep found.
type match struct {
	file string
	line int
	text string
}

func (b *Box) grep(ctx context.Context, args grepArgs) (agent.Output, error) {
	pattern, err := compilePattern(args.Pattern)
	if err != nil {
		return agent.Output{}, err
	}
	include, err := parseGlob(args.Include)
	if err != nil {
		return agent.Output{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	root := b.locate(args.Path)
	files, err := b.list(ctx, root, func(file, name string) bool {
		return include.matches(name) || include.matches(b.relative(file))
	})
	if err != nil {
		return agent.Output{}, searchFailure(ctx, root, err)
	}
	matches, unread := pattern.searchAll(ctx, files)
	if ctx.Err() != nil {
		return agent.Output{}, searchFailure(ctx, root, ctx.Err())
	}
	out := b.reportMatches(root, matches)
	if unread != nil {
		out.Text += fmt.Sprintf("\n(Files that could not be searched: %d, starting with %s)", len(unread), b.nameFound(root, unread[0]))
	}
	return out, nil
}

func (b *Box) reportMatches(root place, matches []match) agent.Output {
	if len(matches) == 0 {
		return agent.Output{Text: "No matches found"}
	}
	heading := fmt.Sprintf("Found %d matches", len(matches))
	if len(matches) == 1 {
		heading = "Found 1 match"
	} else if len(matches) > maxMatches {
		matches, heading = matches[:maxMatches], fmt.Sprintf("Found more than %d matches", maxMatches)
	}
	shown := 0
	for size := 0; shown < min(len(matches), maxShownMatches) && size < maxResult; shown++ {
		size += len(matches[shown].text)
	}
	text, private := b.group(root, matches[:shown])
	if shown < len(matches) {
		all, private := b.group(root, matches)
		text += fmt.Sprintf("\n(Showing the first %d; narrow the search for the rest.)\n%s", shown, b.spill("grep", all, private))
	}
	return agent.Output{Text: heading + "\n" + strings.TrimSuffix(text, "\n"), Private: private}
}

// group lists matches under the names of their files.
func (b *Box) group(root place, matches []match) (listing string, private bool) {
	var text strings.Builder
	for i, m := range matches {
		if i == 0 || m.file != matches[i-1].file {
			fmt.Fprintf(&text, "\n%s\n", b.nameFound(root, m.file))
			private = private || b.private(m.file)
		}
		fmt.Fprintf(&text, "Line %d: %s\n", m.line, m.text)
	}
	return text.String(), private
}

// pattern is a regular expression, and literals without which a line cannot match it.
type pattern struct {
	*regexp.Regexp
	needles needle.Set
}

func compilePattern(expr string) (pattern, error) {
	parsed, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return pattern{}, fail(invalidPattern, `%v. The syntax is RE2: escape ( ) [ ] { } . * + ? | with \ to match them as text`, err)
	}
	if hasNewline(parsed) {
		return pattern{}, fail(invalidPattern, "a match cannot span lines; search for one line of it")
	}
	compiled, err := regexp.Compile(expr)
	return pattern{compiled, needle.Required(parsed, needle.Fixed)}, err
}

func hasNewline(re *syntax.Regexp) bool {
	return re.Op == syntax.OpLiteral && slices.Contains(re.Rune, '\n') || slices.ContainsFunc(re.Sub, hasNewline)
}

// searchAll searches files in parallel. It also returns those that it could not read.
// Files are taken in order, so the first maxMatches are the same however the work is shared.
func (p pattern) searchAll(ctx context.Context, files []string) (matches []match, unread []string) {
	found, failed := make([][]match, len(files)), make([]bool, len(files))
	var next, total atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(files), 16) {
		workers.Go(func() {
			s := searcher{pattern: p}
			for total.Load() <= maxMatches && ctx.Err() == nil {
				i := int(next.Add(1)) - 1
				if i >= len(files) {
					return
				}
				err := s.search(ctx, files[i])
				found[i], failed[i] = s.matches, err != nil && !notSearchable(err)
				total.Add(int64(len(s.matches)))
			}
		})
	}
	workers.Wait()
	for i := 0; i < len(files) && len(matches) <= maxMatches; i++ {
		if matches = append(matches, found[i]...); failed[i] {
			unread = append(unread, files[i])
		}
	}
	return matches, unread
}

// notSearchable is true of binary files, links and the like, which are passed over in silence.
func notSearchable(err error) bool {
	_, ok := errors.AsType[*failure](err)
	return ok
}

// searcher searches one file after another.
type searcher struct {
	pattern
	reader textReader

	file    string
	line    int // the number of the next line
	matches []match
}

func (s *searcher) search(ctx context.Context, path string) error {
	s.file, s.line, s.matches = path, 1, nil
	file, _, err := openRegular(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := s.reader.open(ctx, file)
	if err != nil {
		return err
	}
	for err == nil && len(s.matches) <= maxMatches {
		var lines []byte
		lines, err = wholeLines(text)
		s.searchLines(lines)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// wholeLines returns as many lines as are at hand. They are valid until the next read.
func wholeLines(text *bufio.Reader) ([]byte, error) {
	lines, err := text.Peek(text.Size())
	if err == nil {
		lines = lines[:bytes.LastIndexByte(lines, '\n')+1]
	}
	if len(lines) > 0 || err != nil {
		_, _ = text.Discard(len(lines)) // they are in the buffer
		return lines, err
	}
	var long []byte
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull) && len(long) < maxFileSize; {
		lines, err = text.ReadSlice('\n')
		long = append(long, lines...)
	}
	return long, err
}

func (s *searcher) searchLines(lines []byte) {
	counted := 0
	for start, end := range s.needles.Lines(lines) {
		line := withoutLineEnd(lines[start:end])
		if !s.Match(line) {
			continue
		}
		s.line, counted = s.line+bytes.Count(lines[counted:start], []byte("\n")), start
		text := validUTF8(string(line[:min(len(line), maxMatchBytes+4)]))
		if len(line) > maxMatchBytes {
			text = firstBytes(text, maxMatchBytes) + " (line truncated)"
		}
		if s.matches = append(s.matches, match{s.file, s.line, text}); len(s.matches) > maxMatches {
			return
		}
	}
	s.line += bytes.Count(lines[counted:], []byte("\n"))
}
