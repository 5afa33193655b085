// Package script reads one JavaScript file without running it: what it imports and exports, the services it injects,
// and what it does that a person should know about. Start at Parse; walk.go visits the syntax tree.
package script

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

const (
	// MaxBytes is the size of the largest script that is worth reading.
	MaxBytes = 16 << 20
	// The parser bounds the nesting of statements and expressions, but not of destructuring patterns.
	// Counting opening brackets bounds that too, whatever strings and comments lie between them.
	maxBrackets = 400_000
	maxChain    = 50_000 // a+b+c… parses in a loop but makes a tree this deep
)

// ErrLimit marks a file that may be valid but is too deeply nested to read.
var ErrLimit = errors.New("past the limit")

// File is what one script declares and does. Its lists are in source order.
type File struct {
	Module      bool // it has import or export statements
	Registers   bool // it calls __ModuleLoader__.load, as a client bundle must
	SetsRequire bool // it makes a global require
	Imports     []Import
	Exports     []string // without those that come through `export *`
	Injections  []Name   // services that must exist before the plugin starts
	Provides    []string // services that it registers
	Uses        []Use    // the first of each
}

// Name is an identifier or string and where it is written.
type Name struct {
	Text string
	Line int
}

// Form is the way a module is asked for.
type Form int

// The forms of an import.
const (
	Static  Form = iota // import … from, export … from
	Dynamic             // import()
	Require             // Node's require, also one made by createRequire
	Factory             // the require that a client bundle gets as a parameter
)

// Import is a request for a module whose name is written out.
type Import struct {
	Specifier  string
	Line       int
	Form       Form
	Names      []Name // exports that must exist, "default" among them
	Global     bool   // it calls the global require, which only CommonJS has
	Star       bool   // export * from
	Attributes bool   // a statement has `with {…}`, or a comment where that would be
	Eager      bool   // loading the file always runs it, and nothing catches its failure
	Caught     bool   // the code handles its failure
}

// SyntaxError is a file that is not JavaScript.
type SyntaxError struct {
	Message string
	Line    int
}

func (e *SyntaxError) Error() string { return e.Message }

// Parse reads a module or a classic script. It may overwrite text, and copies it unless there is room for one more byte.
func Parse(text []byte) (*File, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		return nil, fmt.Errorf("%w of %d opening brackets", ErrLimit, maxBrackets)
	}
	text = slices.Grow(text, 1) // with room for its end mark, the parser makes no copy
	tree, err := parseTree(text)
	if err != nil && usingAsConst(text) {
		tree, err = parseTree(text)
	}
	if err != nil {
		return nil, err
	}
	s := newScan(text)
	s.read(tree)
	if s.tooDeep {
		return nil, fmt.Errorf("%w of %d chained operations", ErrLimit, maxChain)
	}
	slices.SortStableFunc(s.Imports, func(a, b Import) int { return cmp.Compare(a.Line, b.Line) })
	slices.SortStableFunc(s.Uses, func(a, b Use) int { return cmp.Compare(a.Line, b.Line) })
	return s.File, nil
}

func parseTree(text []byte) (*js.AST, error) {
	tree, err := js.Parse(parse.NewInputBytes(text), js.Options{})
	failure, ok := errors.AsType[*parse.Error](err)
	if !ok {
		return tree, err
	}
	if strings.Contains(failure.Message, "too many nested") {
		return nil, fmt.Errorf("%w of %d levels of nesting", ErrLimit, js.NestedExprLimit)
	}
	// CommonJS is the body of a function, so it may return from the top level.
	if tree, err := js.Parse(parse.NewInputBytes(text), js.Options{Inline: true}); err == nil {
		return tree, nil
	}
	return nil, &SyntaxError{Message: failure.Message, Line: failure.Line}
}

var usingDeclaration = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b((?:await[ \t]+)?using)[ \t]+[\pL\d_$]+\s*(?:=|of\b)`)
})

// usingAsConst rewrites `using` declarations in place, as Node knows them and the parser does not.
func usingAsConst(text []byte) (changed bool) {
	for _, match := range usingDeclaration().FindAllSubmatchIndex(text, -1) {
		keyword := text[match[2]:match[3]]
		copy(keyword, fmt.Sprintf("%*s", len(keyword), "const"))
		changed = true
	}
	return changed
}

// source turns tokens into lines. The tree has no positions, but its tokens are slices of the text.
type source struct {
	text   []byte
	starts []int // of each line after the first, as far as lines have been asked for
	seen   int   // up to where starts reaches
}

// from returns the text that starts at token, or nil for a token that the parser made up.
func (s *source) from(token []byte) []byte {
	offset := uintptr(unsafe.Pointer(unsafe.SliceData(token))) - uintptr(unsafe.Pointer(unsafe.SliceData(s.text))) //nolint:gosec // compared, never dereferenced
	if offset >= uintptr(len(s.text)) {
		return nil
	}
	return s.text[offset:]
}

func (s *source) line(token []byte) int {
	rest := s.from(token)
	if rest == nil {
		return 0
	}
	offset := len(s.text) - len(rest)
	for ; s.seen < offset; s.seen++ {
		if s.text[s.seen] == '\n' {
			s.starts = append(s.starts, s.seen+1)
		}
	}
	before, _ := slices.BinarySearch(s.starts, offset+1)
	return before + 1
}

func (s *source) name(token []byte) Name { return Name{Text: unquote(token), Line: s.line(token)} }
