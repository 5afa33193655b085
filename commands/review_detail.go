package commands

import (
	"dshkit/core/change"
	"dshkit/core/change/render"
)

// writeDetail prints a change's tree, totals and diff.
func writeDetail(out *stream, detail change.Detail) {
	_ = terminalOf(out).Write(verbatim{out}, detail) // the stream remembers a failure
}

func terminalOf(out *stream) render.Terminal {
	return render.Terminal{Color: out.colored, TrueColor: out.trueColor, Light: out.light, Width: out.width()}
}

// verbatim writes to a stream what must not be escaped, or has been already.
type verbatim struct{ to *stream }

func (v verbatim) Write(text []byte) (int, error) { return len(text), v.to.sendBytes(text) }
