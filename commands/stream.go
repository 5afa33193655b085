package commands

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/fatih/color"
	"github.com/go-json-experiment/json"
	"golang.org/x/term"

	"dshkit/core"
)

// A stream is stdout or stderr. It is safe for concurrent use, and remembers its
// first failed write, so that callers need not check each one.
type stream struct {
	terminal bool
	colored  bool
	escapes  bool // control characters are shown, not sent

	light, trueColor bool // of the terminal, as far as its variables tell

	onFailure func(error)

	mu  sync.Mutex
	to  io.Writer
	err error
}

// newStream leaves what goes to a pipe or a file byte for byte as it is, unless
// colour was asked for, which means that it is bound for a screen.
func newStream(to io.Writer, when string, vars core.Vars) *stream {
	terminal := isTerminal(to)
	auto := terminal && vars.Get("NO_COLOR") == "" && vars.Get("TERM") != "dumb"
	colored := when == "always" || when != "never" && auto
	return &stream{
		to: to, terminal: terminal, colored: colored, escapes: terminal || colored, onFailure: func(error) {},
		light:     strings.HasSuffix(vars.Get("COLORFGBG"), ";15") || strings.HasSuffix(vars.Get("COLORFGBG"), ";7"),
		trueColor: vars.Get("COLORTERM") == "truecolor" || vars.Get("COLORTERM") == "24bit",
	}
}

func isTerminal(readerOrWriter any) bool {
	file, ok := readerOrWriter.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// width is the terminal's number of columns, or 80.
func (s *stream) width() int {
	if file, ok := s.to.(*os.File); ok {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			return columns
		}
	}
	return 80
}

// printf trusts its format, which may move the cursor, and none of its arguments.
// Wrap an argument in paint to colour it. The width of a %s is in terminal columns.
func (s *stream) printf(format string, args ...any) {
	shown := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case int: // may be the width of a %*s
			shown[i] = arg
		case painted:
			shown[i] = argument{arg, s}
		default:
			shown[i] = argument{painted{value: arg}, s}
		}
	}
	_ = s.send(fmt.Sprintf(format, shown...))
}

// Write prints text that is not trusted.
func (s *stream) Write(text []byte) (int, error) {
	if err := s.send(s.clean(string(text))); err != nil {
		return 0, err
	}
	return len(text), nil
}

// jsonLine prints value as one line of JSON, at once.
func (s *stream) jsonLine(value any) {
	line, err := json.Marshal(value, core.LenientJSON())
	if err != nil {
		panic(err) // only a type that cannot be marshalled leads here
	}
	s.printf("%s\n", line)
}

func (s *stream) send(text string) error { return s.sendBytes([]byte(text)) }

func (s *stream) sendBytes(text []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil && len(text) > 0 {
		if _, s.err = s.to.Write(text); s.err != nil {
			s.onFailure(s.err)
		}
	}
	return s.err
}

// gather sends what write prints to a pipe or file in a few large pieces. A filter in front of one must get whole lines.
func (s *stream) gather(write func(*stream)) {
	if _, plain := s.to.(*os.File); s.terminal || !plain {
		write(s)
		return
	}
	s.mu.Lock()
	direct, pending := s.to, bufio.NewWriterSize(s.to, 16<<10)
	s.to = pending
	s.mu.Unlock()
	write(s)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.to, s.err = direct, cmp.Or(s.err, pending.Flush())
}

func (s *stream) failure() error { return s.send("") }

// clean spells out whatever could steer a terminal or reorder what it shows.
// JSON stays valid, since it holds no raw control character below DEL.
func (s *stream) clean(text string) string {
	if !s.escapes {
		return text
	}
	return core.Printable(strings.ReplaceAll(text, "\r\n", "\n"))
}

type painted struct {
	value any
	style []color.Attribute
}

// paint colours an argument of printf, on streams that have colour.
func paint(value any, style ...color.Attribute) painted { return painted{value, style} }

type argument struct {
	painted
	stream *stream
}

func (a argument) Format(state fmt.State, verb rune) {
	var text string
	if columns, padded := state.Width(); padded && verb == 's' { // fmt would count characters, and a Chinese one takes two columns
		text = a.stream.clean(fmt.Sprintf("%s", a.value))
		if padding := strings.Repeat(" ", max(0, columns-core.Columns(text))); state.Flag('-') {
			text += padding
		} else {
			text = padding + text
		}
	} else {
		text = a.stream.clean(fmt.Sprintf(fmt.FormatString(state, verb), a.value))
	}
	if a.stream.colored && len(a.style) > 0 {
		brush := color.New(a.style...)
		brush.EnableColor() // the library decides once, from stdout, for every stream
		text = brush.Sprint(text)
	}
	_, _ = io.WriteString(state, text)
}
