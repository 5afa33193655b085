package commands

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/export"
	"dshkit/core/session"
)

func exportCommand() *command {
	return &command{
		name:     "export",
		operands: "[SESSION]",
		summary:  "Write a session as Markdown, JSON or one HTML page",
		description: `SESSION is an id, the start of one, "last", or the path of a log, its folder or dsh's export ZIP.
			Subagents are nested, and secrets are redacted. Whatever could not be read, found or shown whole
			is stated in the document and on stderr.`,
		examples: []string{
			`dshkit export last | gh pr comment --body-file -`,
			`dshkit export last --reasoning -o session.html`,
			`dshkit export --since 7d --format json -o exports`,
		},
		flags: []cli.Flag{
			&cli.StringFlag{Name: "format", Usage: "write `FORMAT`: md, json or html (default: by the file's extension, else md)"},
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write to the file `PATH`, or with --since into that folder"},
			&cli.BoolFlag{Name: "reasoning", Usage: "include the model's reasoning"},
			&cli.BoolFlag{Name: "no-tools", Usage: "leave out tool calls and their results"},
			&cli.BoolFlag{Name: "no-redact", Usage: "leave secrets in"},
			&cli.StringFlag{Name: "since", Usage: "a file for each session here that was active since `WHEN`: an age such as 7d, or a date"},
			&cli.BoolFlag{Name: "all", Usage: "with --since, those of every directory"},
		},
		settings: []string{"currency", "prices"},
		run:      exportSessions,
	}
}

type exportReport struct {
	Files   []exportedFile    `json:"files"`
	Skipped []session.Skipped `json:"skipped"`
}

type exportedFile struct {
	ID       string   `json:"id"`
	Path     string   `json:"path"`
	Complete bool     `json:"complete"`
	Problems []string `json:"problems"`
	Cuts     string   `json:"cuts,omitzero"`
}

func (r *exportReport) writeText(out *stream) {
	for _, file := range r.Files {
		out.printf("Wrote %s\n", file.Path)
	}
}

// sessionDocument is the JSON format as the frame prints it, for --json and --jq.
type sessionDocument struct{ *export.Session }

func (sessionDocument) writeText(*stream) {}

func exportSessions(in *invocation) (report, error) {
	defer collectLater()()
	format, err := exportFormat(in)
	switch {
	case err != nil:
		return nil, err
	case in.flags.IsSet("since"):
		return exportSince(in, format)
	case in.flags.Bool("all"):
		return nil, in.command.usageError("--all needs --since")
	}
	if target := exportTarget(in); strings.HasSuffix(filepath.ToSlash(target), "/") {
		return nil, in.command.usageError("-o needs a file, and %s names a folder, which only --since takes", target)
	}
	_, path, err := namedLog(in)
	if err != nil {
		return nil, err
	}
	conversation, err := readConversation(in, path, session.Children(path))
	if err != nil {
		return nil, err
	}
	warnOfPrices(in, conversation.WithChildren.PriceWarning)
	if target := exportTarget(in); target != "" {
		file, err := exportTo(in, conversation, format, target, path)
		if err != nil {
			return nil, err
		}
		return &exportReport{Files: []exportedFile{file}}, nil
	} else if wantsJSONResult(in) {
		return sessionDocument{conversation}, nil
	}
	if cuts, _ := conversation.Write(verbatim{in.stdout}, format); cuts != "" { // the stream remembers a failure
		in.warn("%s", cuts)
	}
	return nil, nil
}

func wantsJSONResult(in *invocation) bool { return in.flags.Bool("json") || in.flags.IsSet("jq") }

// exportTarget is empty for stdout.
func exportTarget(in *invocation) string {
	if target := in.flags.String("output"); target != "-" {
		return target
	}
	return ""
}

func exportFormat(in *invocation) (export.Format, error) {
	known := map[string]export.Format{"md": export.Markdown, "markdown": export.Markdown, "json": export.JSON, "html": export.HTML, "htm": export.HTML}
	given, target := in.flags.String("format"), exportTarget(in)
	switch format := known[strings.ToLower(given)]; {
	case in.flags.IsSet("format") && format == "":
		return "", in.command.usageError("--format must be md, json or html, not %q", given)
	case target == "" && wantsJSONResult(in) && format != "" && format != export.JSON:
		return "", in.command.usageError("stdout can hold JSON or the %s document, but not both: add -o FILE", format)
	case format != "" || in.flags.IsSet("since"):
		return cmp.Or(format, export.Markdown), nil
	}
	return cmp.Or(known[strings.ToLower(strings.TrimPrefix(filepath.Ext(target), "."))], export.Markdown), nil
}

// readConversation warns of all that is missing from what it returns.
func readConversation(in *invocation, path string, subagents []session.Child) (*export.Session, error) {
	settings, _ := in.settings() // whoever found the log has checked them
	log, err := session.SalvageTurns(path)
	if err != nil {
		return nil, err
	}
	pricing, err := pricingOf(in, settings, log.Header)
	if err != nil {
		return nil, err
	}
	notes, err := homesOf(settings).NotesOn(log.Header.ID)
	if err != nil {
		in.warn("%v", err)
	}
	options := export.Options{
		Reasoning: in.flags.Bool("reasoning"), NoTools: in.flags.Bool("no-tools"), Title: notes.Title,
		Pricing: pricing,
	}
	if !in.flags.Bool("no-redact") {
		options.Secrets = secretsIn(in, settings, log.Header.Cwd)
	}
	conversation := export.Of(log, subagents, options)
	for _, problem := range conversation.Problems {
		in.warn("%s is incomplete: %s", core.OneLine(conversation.ID), core.OneLine(problem))
	}
	return conversation, nil
}

func exportTo(in *invocation, conversation *export.Session, format export.Format, target, log string) (exportedFile, error) {
	file := exportedFile{ID: conversation.ID, Path: target, Complete: conversation.Complete, Problems: conversation.Problems}
	existing, _ := os.Stat(in.path(target))
	if source, err := os.Stat(log); err == nil && os.SameFile(source, existing) {
		return file, in.command.usageError("%s is the session's own log", target)
	}
	err := core.WriteOutput(in.path(target), func(w io.Writer) (err error) {
		file.Cuts, err = conversation.Write(w, format)
		return err
	})
	if file.Cuts != "" {
		in.warn("%s: %s", target, file.Cuts)
	}
	return file, err
}

// exportSince goes on past a log that cannot be read. A subagent has a file only if its parent is gone.
func exportSince(in *invocation, format export.Format) (report, error) {
	folder := exportTarget(in)
	if folder == "" || len(in.operands)+len(in.rest) > 0 {
		return nil, in.command.usageError("--since takes a folder after -o, and no session")
	}
	since, errSince := momentFlag(in, "since")
	settings, errSettings := in.settings()
	if err := cmp.Or(errSince, errSettings); err != nil {
		return nil, err
	}
	entries, skipped, err := homesOf(settings).Catalog(in.ctx, session.Scope{})
	if err != nil {
		return nil, err
	}
	warnOfSkipped(in, skipped)
	roots, subagents := familiesOf(entries)
	roots = slices.DeleteFunc(roots, func(e session.Entry) bool {
		return e.Updated().Before(since) || !in.flags.Bool("all") && !e.RanIn(in.dir)
	})
	if len(roots) == 0 {
		in.hint("no session was active in that time; --all takes those of every directory")
	}
	if err := os.MkdirAll(in.path(folder), 0o777); err != nil {
		return nil, core.Errorf(core.IO, "cannot make the folder %s: %w", folder, err).WithHint("give -o a folder that you may write")
	}
	found, taken := &exportReport{Skipped: skipped}, map[string]bool{}
	priceWarning := ""
	for _, entry := range roots {
		if in.ctx.Err() != nil {
			return found, context.Cause(in.ctx)
		}
		conversation, err := readConversation(in, entry.Path, subagents)
		if err != nil {
			found.Skipped = append(found.Skipped, session.Skipped{Path: entry.Path, Reason: err.Error()})
			in.warn("%v", err)
			continue
		}
		file, err := exportTo(in, conversation, format, filepath.Join(folder, freeName(entry, taken)+"."+string(format)), entry.Path)
		if err != nil {
			return found, err
		}
		found.Files, priceWarning = append(found.Files, file), cmp.Or(priceWarning, conversation.WithChildren.PriceWarning)
	}
	warnOfPrices(in, priceWarning)
	return found, nil
}

func familiesOf(entries []session.Entry) (roots []session.Entry, subagents []session.Child) {
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Header.ID] = true
	}
	for _, entry := range entries {
		if entry.Header.IsSubagent() && present[entry.Header.ParentSession] {
			subagents = append(subagents, session.Child{Header: entry.Header, Path: entry.Path})
		} else {
			roots = append(roots, entry)
		}
	}
	return roots, subagents
}

// freeName is that of the session's folder, which is its id made safe for a path. Both homes can hold one id.
func freeName(entry session.Entry, taken map[string]bool) string {
	name := filepath.Base(filepath.Dir(entry.Path))
	for taken[strings.ToLower(name)] {
		name += "+"
	}
	taken[strings.ToLower(name)] = true
	return name
}
