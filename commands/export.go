package commands

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/billing"
	"dshkit/core/export"
	"dshkit/core/redact"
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
	conversation, err := readConversation(in, path)
	if err != nil {
		return nil, err
	}
	if target := exportTarget(in); target != "" {
		file, err := exportTo(in, conversation, format, target, path)
		if err != nil {
			return nil, err
		}
		if file.Cuts != "" {
			in.warn("%s: %s", target, file.Cuts)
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
func readConversation(in *invocation, path string) (*export.Session, error) {
	settings, _ := in.settings() // whoever found the log has checked them
	log, err := session.SalvageTurns(path)
	if err != nil {
		return nil, err
	}
	pricing, err := pricingSince(in, settings, log.Header.CreatedAt)
	if err != nil {
		return nil, err
	}
	notes, err := homesOf(settings).NotesOn(log.Header.ID)
	if err != nil {
		in.warn("%v", err)
	}
	options := exportOptions(in, pricing, notes, secretsIn(in, settings, log.Header.Cwd))
	conversation := export.Of(log, session.FamiliesOf(session.Children(path)), options)
	warnOfGaps(in, conversation.ID, conversation.Problems)
	warnOfPrices(in, conversation.WithChildren.PriceWarning)
	return conversation, nil
}

func exportOptions(in *invocation, pricing billing.Pricing, notes session.Notes, secrets *redact.Redactor) export.Options {
	if in.flags.Bool("no-redact") {
		secrets = nil
	}
	return export.Options{Reasoning: in.flags.Bool("reasoning"), NoTools: in.flags.Bool("no-tools"), Title: notes.Title, Secrets: secrets, Pricing: pricing}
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
	return file, err
}

func warnOfGaps(in *invocation, id string, problems []string) {
	for _, problem := range problems {
		in.warn("%s is incomplete: %s", core.OneLine(id), core.OneLine(problem))
	}
}
