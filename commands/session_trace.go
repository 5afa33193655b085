package commands

import (
	"fmt"
	"strings"

	"github.com/fatih/color"

	"dshkit/core"
	"dshkit/core/export"
)

func sessionTraceCommand() *command {
	return &command{
		name:     "trace",
		operands: "SESSION",
		summary:  "Show where a session's time, tokens and money went, step by step",
		examples: []string{
			`dshkit session trace last`,
			`dshkit session trace last --jq '.steps | max_by(.toolMs)'`,
		},
		settings: []string{"currency", "prices"},
		run:      traceSession,
	}
}

type traceReport struct{ export.Trace }

func traceSession(in *invocation) (report, error) {
	_, path, err := namedLog(in)
	if err != nil {
		return nil, err
	}
	conversation, err := readConversation(in, path)
	if err != nil {
		return nil, err
	}
	return traceReport{conversation.Trace()}, nil
}

// A spanStyle tells a kind of time by its shape too, for a terminal without colour.
type spanStyle struct {
	mark string
	tint color.Attribute
}

func styleOfSpan(kind string) spanStyle {
	return map[string]spanStyle{"model": {"█", color.FgBlue}, "tool": {"▒", color.FgGreen}, "retry": {"x", color.FgRed}, "subagent": {"░", color.FgYellow}}[kind]
}

func (t traceReport) writeText(out *stream) {
	const figures, figuresWidth, labelWidth = " %7s %7s %6s %5s %6s %7s\n", 44, 17
	bar := min(max(out.width()-figuresWidth-labelWidth-1, 10), 80)
	out.printf("%s\n%s in %s\n\n", paint(clip(core.OneLine(t.ID+"  "+t.Title), out.width()), color.Bold), t.Totals.Work(), export.Duration(t.Ms))
	out.printf("%s", paint(fmt.Sprintf("%-*s"+figures, labelWidth+1+bar, "step", "model", "tools", "in", "cache", "out", "cost"), color.Faint))
	row := func(label string, spans []export.Span, totals export.Totals) {
		out.printf("%-*s ", labelWidth, clip(core.OneLine(label), labelWidth))
		writeWaterfall(out, spans, t.Ms, bar)
		in, cached, produced, cost := totals.Cells()
		out.printf(figures, durationOrDash(totals.ModelMs), durationOrDash(totals.ToolMs), in, cached, produced, cost)
	}
	for _, step := range t.Steps {
		row(fmt.Sprintf("%-3s %s", step.Place(), step.Label), step.Spans, step.Totals)
		if step.Retries > 0 || step.RetryMs > 0 {
			out.printf("%s\n", paint(fmt.Sprintf("    retries: %d; failed attempts and waits took %s", step.Retries, export.Duration(step.RetryMs)), color.FgRed))
		}
	}
	row("total", nil, t.Totals)
	if t.WithChildren.Turns > t.Totals.Turns {
		row("with subagents", nil, t.WithChildren)
	}
	out.printf("\n")
	for _, kind := range []string{"model", "tool", "retry", "subagent"} {
		out.printf("%s %s  ", paint(styleOfSpan(kind).mark, styleOfSpan(kind).tint), kind)
	}
	out.printf("\nCost: %s\n", core.OneLine(t.WithChildren.Price()))
	writeCallTimes(out, "Slowest calls", t.Slowest)
	writeCallTimes(out, "Repeated calls", t.Repeated)
	for _, problem := range t.Problems {
		out.printf("%s\n", paint("Incomplete: "+core.OneLine(problem), color.FgYellow))
	}
}

func durationOrDash(ms int64) string {
	if ms == 0 {
		return "-"
	}
	return export.Duration(ms)
}

// writeWaterfall gives each column to the span that takes most of it.
func writeWaterfall(out *stream, spans []export.Span, total int64, columns int) {
	scale := float64(columns) / float64(max(total, 1))
	kinds := make([]string, columns)
	for column := range columns {
		most := 0.0
		for _, span := range spans {
			from, to := float64(span.StartMs)*scale, float64(span.StartMs+span.Ms)*scale
			if share := min(to, float64(column+1)) - max(from, float64(column)); share > most {
				kinds[column], most = span.Kind, share
			}
		}
	}
	for len(kinds) > 0 {
		run := 1
		for run < len(kinds) && kinds[run] == kinds[0] {
			run++
		}
		if style := styleOfSpan(kinds[0]); kinds[0] == "" {
			out.printf("%*s", run, "")
		} else {
			out.printf("%s", paint(strings.Repeat(style.mark, run), style.tint))
		}
		kinds = kinds[run:]
	}
}

func writeCallTimes(out *stream, heading string, calls []export.CallTime) {
	if len(calls) > 0 {
		out.printf("\n%s\n", paint(heading, color.Bold))
	}
	for _, call := range calls {
		line := fmt.Sprintf("%8s  %-5s ", export.Duration(call.Ms), fmt.Sprintf("%d.%d", call.Turn, call.Step))
		if call.Count > 1 {
			line += fmt.Sprintf("%d× ", call.Count)
		}
		out.printf("%s\n", clip(line+core.OneLine(call.Call), out.width()))
	}
}
