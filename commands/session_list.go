package commands

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/llm"
	"dshkit/core/redact"
	"dshkit/core/session"
)

func sessionListCommand() *command {
	return &command{
		name:    "list",
		summary: "List the sessions of this directory: pinned ones, then the newest",
		examples: []string{
			`dshkit session list --since 7d`,
			`dshkit session list --all --failed --unfinished --jq '.sessions[].id'`,
		},
		flags: []cli.Flag{
			&cli.BoolFlag{Name: "all", Usage: "those of every directory"},
			&cli.StringFlag{Name: "since", Usage: "only those active since `WHEN`: an age such as 7d or 12h, or a date"},
			sourceFlag(),
			&cli.BoolFlag{Name: "failed", Usage: "only those whose last turn ended in an error or at a limit"},
			&cli.BoolFlag{Name: "unfinished", Usage: "only those whose last turn is open or was cut off; adds to --failed"},
			&cli.BoolFlag{Name: "archived", Usage: "archived ones too"},
		},
		run: listSessions,
	}
}

func sourceFlag() cli.Flag {
	return oneOf(cli.StringFlag{Name: "source", Usage: "only those in the home of `PROGRAM`: dsh or dshkit"}, session.FromDsh, session.FromDshkit)
}

func scopeOf(in *invocation, here bool) session.Scope {
	scope := session.Scope{Source: session.Source(in.flags.String("source"))}
	if here {
		scope.Dir = in.dir
	}
	return scope
}

// sessionFacts are what list and show both say of a session.
type sessionFacts struct {
	ID          string            `json:"id"`
	Title       *string           `json:"title"`
	Cwd         *string           `json:"cwd"`
	Path        string            `json:"path"`
	Source      *session.Source   `json:"source"`
	Generation  int               `json:"generation"`
	Parent      *string           `json:"parent"`
	Subagent    bool              `json:"subagent"`
	Created     *time.Time        `json:"created"`
	Updated     time.Time         `json:"updated"`
	Status      session.Status    `json:"status"`
	Turns       int               `json:"turns"`
	Prompts     int               `json:"prompts"`
	ToolCalls   int               `json:"toolCalls"`
	LastTurnEnd *string           `json:"lastTurnEnd"`
	Failure     *session.Failure  `json:"failure"`
	Usage       llm.Usage         `json:"usage"`
	Pinned      bool              `json:"pinned"`
	Archived    bool              `json:"archived"`
	Complete    bool              `json:"complete"`
	Problems    []session.Problem `json:"problems"`
}

// factsFinder gives the facts of sessions without their secrets, and with times in the user's zone.
func factsFinder(in *invocation, settings core.Settings) func(session.Entry) sessionFacts {
	zone, _ := in.zone() // the system's will do for showing a time
	secrets := secretsByProject(in, settings)
	return func(entry session.Entry) sessionFacts { return factsIn(entry, zone, secrets(entry.Header.Cwd)) }
}

func factsIn(entry session.Entry, zone *time.Location, secrets *redact.Redactor) sessionFacts {
	facts := sessionFacts{
		ID: entry.Header.ID, Title: unlessZero(entry.Name(secrets)), Cwd: unlessZero(entry.Header.Cwd),
		Path: entry.Path, Source: unlessZero(entry.Source), Generation: entry.Header.Generation,
		Parent: unlessZero(entry.Header.ParentSession), Subagent: entry.Header.IsSubagent(),
		Created: session.TimeOf(entry.Header.CreatedAt), Updated: entry.Updated().In(zone), Status: entry.Status(),
		Turns: entry.Turns, Prompts: entry.Prompts, ToolCalls: entry.ToolCalls, Usage: entry.Usage.Plus(entry.CompactionUsage),
		Pinned: entry.Notes.Pinned, Archived: entry.Notes.Archived, Complete: len(entry.Problems) == 0, Problems: entry.Problems,
	}
	if facts.Created != nil {
		*facts.Created = facts.Created.In(zone)
	}
	if !entry.TurnOpen {
		facts.LastTurnEnd = unlessZero(entry.LastTurnEnd)
	}
	if entry.Failure != nil {
		facts.Failure = &session.Failure{Code: entry.Failure.Code, Message: secrets.Text(entry.Failure.Message)}
	}
	return facts
}

// secretsByProject is secretsIn for many sessions, each of which may quote its own project's .env files.
func secretsByProject(in *invocation, settings core.Settings) func(dir string) *redact.Redactor {
	known := map[string]*redact.Redactor{}
	return func(dir string) *redact.Redactor {
		if known[dir] == nil {
			known[dir] = secretsIn(in, settings, dir)
		}
		return known[dir]
	}
}

func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func orDash[T ~string](text *T) string { return core.OneLine(string(*cmp.Or(text, new(T("-"))))) }

type sessionList struct {
	Sessions []sessionFacts    `json:"sessions"`
	Skipped  []session.Skipped `json:"skipped"`
	everyDir bool
}

func listSessions(in *invocation) (report, error) {
	list := sessionList{everyDir: in.flags.Bool("all")}
	since, errSince := momentFlag(in, "since")
	settings, errSettings := in.settings()
	if err := cmp.Or(errSince, errSettings); err != nil {
		return nil, err
	}
	entries, skipped, err := homesOf(settings).Catalog(in.ctx, scopeOf(in, !list.everyDir))
	if err != nil {
		return nil, err
	}
	list.Skipped = skipped
	warnOfSkipped(in, skipped)
	factsOf := factsFinder(in, settings)
	list.Sessions = make([]sessionFacts, 0, len(entries))
	pinned := 0
	for _, entry := range entries {
		if entry.Updated().Before(since) || entry.Notes.Archived && !in.flags.Bool("archived") {
			continue
		}
		facts := factsOf(entry)
		if i := slices.IndexFunc(entry.Problems, func(p session.Problem) bool { return !p.Torn }); i >= 0 {
			in.warn("%s is damaged at %s", entry.Path, entry.Problems[i])
		}
		switch {
		case !statusIsWanted(in, facts.Status):
		case facts.Pinned:
			list.Sessions, pinned = slices.Insert(list.Sessions, pinned, facts), pinned+1
		default:
			list.Sessions = append(list.Sessions, facts)
		}
	}
	if len(entries) == 0 && !list.everyDir {
		in.hint("no session has run in %s; --all lists those of every directory", in.dir)
	}
	return list, nil
}

func statusIsWanted(in *invocation, status session.Status) bool {
	failed, unfinished := in.flags.Bool("failed"), in.flags.Bool("unfinished")
	return !failed && !unfinished || failed && status == session.Failed || unfinished && (status == session.Unfinished || status == session.Running)
}

func warnOfSkipped(in *invocation, skipped []session.Skipped) {
	for _, log := range skipped {
		in.warn("%s", log.Reason)
	}
}

func (l sessionList) writeText(out *stream) {
	if len(l.Sessions) == 0 {
		out.printf("No sessions.\n")
	}
	l.writeRows(out)
}

func (l sessionList) writeRows(out *stream) {
	var id, status, source, turns int // the widths of the columns
	for _, s := range l.Sessions {
		id, status = max(id, len(shortSessionID(s.ID))), max(status, len(s.Status))
		source, turns = max(source, len(orDash(s.Source))), max(turns, len(core.Counted(s.Turns, "turn")))
	}
	room := out.width() - id - len(minuteLayout) - status - source - turns - 5*len("  ")
	for _, s := range l.Sessions {
		title, marks, dir := clip(orDash(s.Title), 60), s.marks(), ""
		if marks != "" {
			marks = " (" + marks + ")"
		}
		if l.everyDir {
			dir = "  " + orDash(s.Cwd)
		}
		if out.terminal && core.Columns(title+marks+dir) > room {
			if l.everyDir {
				dir = "  " + clip(filepath.Base(orDash(s.Cwd)), room/3)
			}
			title = clip(title, max(room-core.Columns(marks+dir), 4))
		}
		out.printf("%-*s  %s  %-*s  %-*s  %*s  %s%s%s\n", id, shortSessionID(s.ID), s.Updated.Format(minuteLayout), status, paintStatus(s.Status),
			source, orDash(s.Source), turns, core.Counted(s.Turns, "turn"), title, paint(marks, color.FgCyan), paint(dir, color.Faint))
	}
}

const minuteLayout = "2006-01-02 15:04"

func shortSessionID(id string) string { return core.OneLine(session.ShortID(id)) }

func paintStatus(status session.Status) painted {
	colors := map[session.Status]color.Attribute{
		session.Completed: color.FgGreen, session.Failed: color.FgRed, session.Unfinished: color.FgYellow, session.Running: color.FgCyan,
	}
	return paint(status, cmp.Or(colors[status], color.Faint))
}

func (s sessionFacts) marks() string {
	var marks []string
	for mark, holds := range map[string]bool{"pinned": s.Pinned, "archived": s.Archived, "subagent": s.Subagent, "incomplete": !s.Complete} {
		if holds {
			marks = append(marks, mark)
		}
	}
	slices.Sort(marks)
	return strings.Join(marks, ", ")
}
