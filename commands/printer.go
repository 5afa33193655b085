package commands

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/fatih/color"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"

	"dshkit/core"
)

// A printer turns a command's outcome into its one result and its exit status.
type printer struct {
	in               *invocation
	json, jq, lines  bool
	help             bool
	filterExpression string
	filter           *gojq.Code

	once   sync.Once
	status int
}

func newPrinter(in *invocation, line commandLine) *printer {
	p := &printer{in: in, json: line.isOn("json"), help: line.isOn("help")}
	p.lines = line.isOn(line.command.linesFlag) && !p.help
	p.filterExpression, p.jq = line.value("jq")
	return p
}

// prepare finds, before any work is done, the mistakes that would spoil the output.
func (p *printer) prepare() error {
	if command := p.in.command; command.protocol != "" && (p.json || p.jq) && !p.help {
		p.json, p.jq = false, false
		return command.usageError("%s speaks %s on stdout, so it cannot go with --json or --jq", command.path, command.protocol)
	}
	if p.lines && (p.json || p.jq) {
		return p.in.command.usageError("--%s prints JSON lines, so it cannot go with --json or --jq", p.in.command.linesFlag)
	}
	if !p.jq {
		return nil
	}
	if p.filterExpression == "" {
		return p.in.command.usageError("--jq needs a value")
	}
	query, err := gojq.Parse(p.filterExpression)
	if err == nil {
		p.filter, err = gojq.Compile(query)
	}
	return jqError(err)
}

// finish prints only the first outcome that it is given.
func (p *printer) finish(found report, err error) int {
	p.once.Do(func() {
		failure := core.AsError(err)
		unprinted := p.printResult(found, failure)
		if broken := p.in.stdout.failure(); broken != nil {
			unprinted = stdoutError(broken)
		}
		if failure == nil {
			failure = core.AsError(unprinted)
		} else if unprinted != nil && unprinted.Error() != failure.Message {
			p.printError(core.AsError(unprinted))
		}
		if failure == nil {
			p.status = p.in.exitStatus
			return
		}
		p.printError(failure)
		p.status = failure.ExitStatus()
	})
	return p.status
}

func (p *printer) printResult(found report, failure *core.Error) error {
	stdout, command := p.in.stdout, p.in.command
	if !p.json && !p.jq && !p.lines {
		if found != nil {
			stdout.gather(found.writeText)
		}
		return nil
	}
	if found == nil && failure != nil && command.failed != nil {
		found = command.failed(failure)
	}
	object, err := resultObject(found, failure)
	switch {
	case err != nil:
		return err
	case p.jq && failure != nil:
	case p.jq:
		return p.printFiltered(object)
	case p.lines && !p.json:
		stdout.jsonLine(command.lastLine(found, object))
	case stdout.terminal:
		err = object.Indent(jsontext.WithIndent("  "))
		stdout.printf("%s\n", string(object))
	default:
		stdout.jsonLine(object)
	}
	return err
}

// resultObject is the report's members and then "error", which only the frame sets.
func resultObject(found report, failure *core.Error) (jsontext.Value, error) {
	members, err := json.Marshal(found, core.LenientJSON())
	if err != nil {
		return nil, err
	}
	object := []byte("{")
	gjson.ParseBytes(members).ForEach(func(name, value gjson.Result) bool {
		if name.Exists() && name.Str != "error" {
			object = fmt.Appendf(object, "%s:%s,", name.Raw, value.Raw)
		}
		return true
	})
	described, err := json.Marshal(failure, core.LenientJSON())
	return fmt.Appendf(object, `"error":%s}`, described), err
}

// printFiltered prints nothing unless the whole filter succeeds.
func (p *printer) printFiltered(object jsontext.Value) error {
	var input any
	if err := json.Unmarshal(object, &input); err != nil {
		return err
	}
	var output bytes.Buffer
	results := p.filter.RunWithContext(p.in.ctx, input)
	for result, more := results.Next(); more; result, more = results.Next() {
		switch result := result.(type) {
		case error:
			if errors.Is(result, context.Canceled) {
				return context.Cause(p.in.ctx)
			}
			if halt, ok := errors.AsType[*gojq.HaltError](result); !ok || halt.ExitCode() != 0 {
				return jqError(result)
			}
		case string:
			output.WriteString(result + "\n")
		default:
			encoded, _ := gojq.Marshal(result) // it takes whatever a filter can give
			output.Write(append(encoded, '\n'))
		}
	}
	_, err := output.WriteTo(p.in.stdout)
	return err
}

// printError speaks under --json too: stdout is often a file that nobody reads after a failure.
func (p *printer) printError(failure *core.Error) {
	if p.in.quiet && !p.jq && (p.json || p.lines) && p.in.stdout.failure() == nil {
		return
	}
	p.in.stderr.printf("%s %s\n", paint("error:", color.FgRed, color.Bold), failure.Message)
	if failure.Hint != "" && !p.in.quiet {
		p.in.stderr.printf("%s %s\n", paint("hint:", color.FgCyan), failure.Hint)
	}
}

func jqError(err error) error {
	if err == nil {
		return nil
	}
	return core.Errorf(core.Usage, "--jq: %w", err).WithHint("--json shows the object that the filter gets")
}

func stdoutError(err error) *core.Error {
	return core.Errorf(core.IO, "cannot print the result: %w", err).WithHint("check the file or program that stdout leads to")
}
