package commands

import (
	"fmt"
	"strings"

	"github.com/fatih/color"

	"dshkit/cassette/inspect"
)

func cassetteShowCommand() *command {
	return &command{
		name:        "show",
		operands:    "FILE",
		summary:     "Print a cassette's transcript, changes and totals",
		description: `The text shortens results; --json has them whole.`,
		examples: []string{
			`dshkit cassette show fix.jsonl`,
			`dshkit cassette show fix.jsonl --jq .totals`,
		},
		run: showCassette,
	}
}

type showReport struct {
	Path string `json:"path"`
	*inspect.Contents
}

func showCassette(in *invocation) (report, error) {
	if len(in.operands) != 1 || in.rest != nil {
		return nil, in.command.usageError("name one cassette")
	}
	contents, err := inspect.Read(in.path(in.operands[0]))
	if err != nil {
		return nil, err
	}
	return showReport{in.operands[0], contents}, nil
}

func (r showReport) writeText(out *stream) {
	if r.Partial {
		out.printf("%s\n\n", paint("This recording is unfinished.", color.FgYellow))
	}
	if len(r.Command) > 0 {
		out.printf("%s %s\n\n", paint("Command:", color.Bold), strings.Join(r.Command, " "))
	}
	if len(r.Runs) == 0 && r.Note != "" { // else the first run's transcript has it
		out.printf("%s\n\n", paint(r.Note, color.Faint))
	}
	for _, run := range r.Runs {
		writeTranscript(out, run)
	}
	writeExchanges(out, "Requests:", r.Requests)
	writeExchanges(out, "MCP:", r.MCP)
	out.printf("%s\n", describeTotals(r.Totals))
}

func writeExchanges(out *stream, heading string, exchanges []inspect.Exchange) {
	if len(exchanges) == 0 {
		return
	}
	columns := out.width() - len("    > ")
	oneLine := func(text string) string { return clip(strings.Join(strings.Fields(text), " "), columns) }
	out.printf("%s\n", paint(heading, color.Bold))
	for i, exchange := range exchanges {
		out.printf("%3d %s\n", paint(i+1, color.Faint), paint(oneLine(exchange.Title), color.FgCyan))
		if exchange.Request != "" {
			out.printf("    > %s\n", paint(oneLine(exchange.Request), color.Faint))
		}
		if exchange.IsError {
			out.printf("    ! %s\n", paint(oneLine(exchange.Answer), color.FgYellow))
		} else if exchange.Answer != "" {
			out.printf("    < %s\n", oneLine(exchange.Answer))
		}
	}
	out.printf("\n")
}

func describeTotals(totals inspect.Totals) string {
	var facts []string
	add := func(count int, noun string) {
		if count > 0 {
			facts = append(facts, counted(count, noun))
		}
	}
	add(totals.Runs, "run")
	add(totals.Steps, "step")
	add(totals.Requests, "request")
	add(totals.Calls, "call")
	add(totals.MCPMessages, "MCP message")
	if totals.Usage != nil {
		add(int(totals.Usage.Total()), "token")
	}
	switch {
	case len(facts) == 0:
		return "nothing recorded"
	case totals.Files == nil:
		facts = append(facts, "changes unknown")
	case totals.Runs > 0:
		facts = append(facts, fmt.Sprintf("%s changed (+%d -%d)", counted(*totals.Files, "file"), totals.Added, totals.Removed))
	}
	return strings.Join(facts, ", ")
}
