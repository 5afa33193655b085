package commands

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"dshkit/core/session"
)

const maxTitleLength = 200

func sessionRenameCommand() *command {
	return &command{
		name:        "rename",
		operands:    "SESSION TITLE",
		summary:     "Give a session a title",
		description: `The title is kept in dshkit's home. The log is not changed.`,
		examples:    []string{`dshkit session rename last "Flaky upload test"`, `dshkit session rename last --undo`},
		flags:       []cli.Flag{&cli.BoolFlag{Name: "undo", Usage: "go back to the title in the log"}},
		run:         renameSession,
	}
}

func sessionPinCommand() *command {
	return markCommand("pin", "List a session first, and keep prune away from it", func(n *session.Notes, on bool) { n.Pinned = on })
}

func sessionArchiveCommand() *command {
	return markCommand("archive", "Hide a session from list", func(n *session.Notes, on bool) { n.Archived = on })
}

func markCommand(name, summary string, set func(*session.Notes, bool)) *command {
	return &command{
		name:        name,
		operands:    "SESSION",
		summary:     summary,
		description: `The mark is kept in dshkit's home. The log is not changed.`,
		examples:    []string{"dshkit session " + name + " last", "dshkit session " + name + " 4c41 --undo"},
		flags:       []cli.Flag{&cli.BoolFlag{Name: "undo", Usage: "take the mark off"}},
		run: func(in *invocation) (report, error) {
			return annotate(in, func(notes *session.Notes) { set(notes, !in.flags.Bool("undo")) })
		},
	}
}

func renameSession(in *invocation) (report, error) {
	words, title := slices.Concat(in.operands, in.rest), ""
	if !in.flags.Bool("undo") {
		if len(words) != 2 {
			return nil, in.command.usageError("name one session and one title, in quotes if it has spaces")
		}
		title = strings.Join(strings.Fields(words[1]), " ")
		if title == "" || utf8.RuneCountInString(title) > maxTitleLength {
			return nil, in.command.usageError("a title has 1 to %d characters; --undo takes one away", maxTitleLength)
		}
		in.operands, in.rest = words[:1], nil
	}
	return annotate(in, func(notes *session.Notes) { notes.Title = title })
}

type annotatedSession struct{ sessionFacts }

func annotate(in *invocation, edit func(*session.Notes)) (report, error) {
	homes, path, err := namedLog(in)
	if err != nil {
		return nil, err
	}
	entry, err := homes.Annotate(in.ctx, path, edit)
	if err != nil {
		return nil, err
	}
	settings, _ := in.settings() // namedLog has checked them
	return annotatedSession{factsFinder(in, settings)(entry)}, nil
}

func (s annotatedSession) writeText(out *stream) {
	sessionList{Sessions: []sessionFacts{s.sessionFacts}}.writeText(out)
}
