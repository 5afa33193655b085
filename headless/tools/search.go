package tools

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"regexp"
	"regexp/syntax"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"dshkit/core/change"
	"dshkit/core/needle"
)

// pattern is a regular expression, and literals without which a line cannot match it.
type pattern struct {
	expr    *regexp.Regexp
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

// findings are what a search of one file or many gave.
type findings struct {
	matches []match // the first maxKeptMatches
	count   int
	unread  []string // the files that could not be read
}

// searchAll searches files in parallel. They are taken in order, so the findings are the same however the work is shared.
func (p pattern) searchAll(ctx context.Context, files []string) (all findings) {
	each := make([]findings, len(files))
	var next, total atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(files), 16) {
		workers.Go(func() {
			s := p.searcher()
			for earlier := 0; earlier <= maxMatches && ctx.Err() == nil; earlier = int(total.Load()) {
				i := int(next.Add(1)) - 1
				if i >= len(files) {
					return
				}
				s.file, s.line, s.room, s.findings = files[i], 1, maxKeptMatches-earlier, findings{}
				if err := s.search(ctx); err != nil && !notSearchable(err) {
					s.unread = []string{s.file}
				}
				each[i] = s.findings
				total.Add(int64(s.count))
			}
		})
	}
	workers.Wait()
	for i := 0; i < len(files) && all.count <= maxMatches; i++ {
		all = findings{append(all.matches, each[i].matches...), all.count + each[i].count, append(all.unread, each[i].unread...)}
	}
	all.matches = all.matches[:min(len(all.matches), maxKeptMatches)]
	return all
}

// notSearchable is true of binary files, links and the like, which are passed over in silence.
func notSearchable(err error) bool {
	_, ok := errors.AsType[*failure](err)
	return ok || errors.Is(err, syscall.ELOOP)
}

// searcher searches one file after another.
type searcher struct {
	needles needle.Set
	matcher *needle.Matcher
	reader  textReader

	file string
	line int // the number of the next line
	room int // how many of the file's matches to keep
	findings
}

func (p pattern) searcher() *searcher {
	return &searcher{needles: p.needles, matcher: needle.NewMatcher(p.expr)}
}

func (s *searcher) search(ctx context.Context) error {
	file, err := change.OpenListed(s.file)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := s.reader.open(ctx, file)
	for err == nil && s.count <= maxMatches {
		var lines []byte
		lines, err = wholeLines(text)
		if rest := s.searchLines(lines); err == nil {
			s.line += bytes.Count(rest, []byte("\n"))
		}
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

// searchLines returns the text whose lines it had no need to count.
func (s *searcher) searchLines(lines []byte) (rest []byte) {
	counted := 0
	for start, end := range s.needles.Lines(lines) {
		line := withoutLineEnd(lines[start:end])
		if !s.matcher.Match(line) {
			continue
		}
		if s.count++; s.count > s.room {
			continue
		}
		s.line, counted = s.line+bytes.Count(lines[counted:start], []byte("\n")), start
		text := validUTF8(string(line[:min(len(line), maxMatchBytes+4)]))
		if len(line) > maxMatchBytes {
			text = firstBytes(text, maxMatchBytes) + " (line truncated)"
		}
		s.matches = append(s.matches, match{s.file, s.line, text})
	}
	return lines[counted:]
}
