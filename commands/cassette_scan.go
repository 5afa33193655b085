package commands

import (
	"context"

	"github.com/fatih/color"

	"dshkit/cassette"
	"dshkit/cassette/inspect"
)

func cassetteScanCommand() *command {
	return &command{
		name:     "scan",
		operands: "PATH...",
		summary:  "Look for secrets and damage in cassettes",
		description: `Finds the values of this environment's secret variables and of .env files, and known shapes
			of keys, also within base64. A secret is named, never printed. This machine's folders are warnings.

			Exit status 1 means that a cassette holds a secret or is damaged.`,
		examples: []string{`dshkit cassette scan cassettes`},
		run:      scanCassettes,
	}
}

type scanReport struct {
	Scanned  int               `json:"scanned"`
	Secrets  int               `json:"secrets"`
	Damaged  int               `json:"damaged"`
	Warnings int               `json:"warnings"`
	Findings []inspect.Finding `json:"findings"`
}

func scanCassettes(in *invocation) (report, error) {
	if len(in.operands) == 0 || in.rest != nil {
		return nil, in.command.usageError("name the cassettes, or folders of them")
	}
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	paths, err := namedCassettes(in)
	if err != nil {
		return nil, err
	}
	found, scanner := &scanReport{}, cassette.NewLeakScanner(taskOfMachine(in, settings))
	for _, path := range paths {
		if in.ctx.Err() != nil {
			return found, context.Cause(in.ctx)
		}
		found.Scanned++
		for _, finding := range inspect.Scan(path, scanner) {
			finding.Path = pathWithin(in.dir, path)
			found.add(finding)
		}
	}
	return found, inspect.Verdict(found.Findings)
}

func (r *scanReport) add(finding inspect.Finding) {
	r.Findings = append(r.Findings, finding)
	switch finding.Kind {
	case inspect.Secret:
		r.Secrets++
	case inspect.Damage:
		r.Damaged++
	case inspect.Path:
		r.Warnings++
	}
}

func (r *scanReport) writeText(out *stream) {
	for _, finding := range r.Findings {
		label := paint(finding.Kind+":", color.FgRed)
		if finding.Kind == inspect.Path {
			label = paint("warning:", color.FgYellow)
		}
		out.printf("%s: %s %s\n", finding.Where(), label, finding.Message)
	}
	out.printf("%s scanned: %s, %d damaged, %s\n", counted(r.Scanned, "cassette"), counted(r.Secrets, "secret"), r.Damaged, counted(r.Warnings, "warning"))
}
