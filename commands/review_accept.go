package commands

import (
	"slices"

	"github.com/fatih/color"
	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/change"
)

func reviewAcceptCommand() *command {
	return &command{
		name:     "accept",
		operands: "[CHANGE]",
		summary:  "Apply a held change, or some of its files or hunks",
		description: `CHANGE is an id or a session, and is needed when several changes are held here. What is not accepted stays held.

			Every file is checked first. If one has changed since, or a run is working there, nothing is touched.`,
		examples: []string{
			`dshkit review accept`,
			`dshkit review accept c6d57391 --file src/a.go`,
			`dshkit review accept -i`,
		},
		flags: append(selectionFlags(),
			&cli.BoolFlag{Name: "interactive", Aliases: []string{"i"}, Usage: "ask hunk by hunk"},
			&cli.BoolFlag{Name: "force", Usage: "accept although the run failed or was cut short"},
		),
		run: acceptChange,
	}
}

// acceptReport is the change that accepting made, if it made one.
type acceptReport struct {
	change.Change
	StillHeld *string `json:"stillHeld"` // the id of what is left
}

func acceptChange(in *invocation) (_ report, err error) {
	var terminal *prompter
	if in.flags.Bool("interactive") {
		if terminal, err = newPrompter(in, "-i", "--file or --hunk"); err != nil {
			return nil, err
		}
	}
	store, held, err := findHeld(in)
	if err != nil {
		return nil, err
	}
	summary := held.Summary()
	selection := selectionOf(in, summary.Dir)
	if status := summary.RunStatus; status != nil && *status != string(agent.Completed) && !in.flags.Bool("force") {
		return nil, core.Errorf(core.NeedsConfirmation, "the run that made change %s did not complete (%s)", summary.ID, *status).
			WithHint("look at it with `dshkit review %s`; --force accepts it as it is", summary.ID)
	}
	if terminal != nil {
		if selection, err = askForParts(in, terminal, held, selection); err != nil {
			return nil, err
		} else if selection.IsAll() { // which here is none
			return acceptReport{Change: change.Change{ID: summary.ID, State: change.Held}, StillHeld: &summary.ID}, nil
		}
	}
	made, err := store.Accept(in.ctx, held, selection)
	if err != nil {
		return nil, err
	}
	for _, note := range made.Notes {
		in.warn("%s", note)
	}
	found := acceptReport{Change: *made}
	if made.ID != summary.ID {
		found.StillHeld = &summary.ID
	}
	return found, nil
}

func (a acceptReport) writeText(out *stream) {
	writeStatuses(out, a.Files)
	if a.State == change.Applied {
		out.printf("%s %s; `dshkit review undo %s` takes it back\n", paint("accepted:", color.Bold), describeFiles(a.Files), a.ID)
	}
	if a.StillHeld != nil {
		out.printf("%s %s\n", paint("still held:", color.Bold), *a.StillHeld)
	}
}

// findHeld resolves CHANGE to one held change. It never picks among several.
func findHeld(in *invocation) (*change.Store, *change.Stored, error) {
	name, err := changeOperand(in)
	if err != nil {
		return nil, nil, err
	}
	store, err := storeOf(in)
	if err != nil {
		return nil, nil, err
	}
	var found []*change.Stored
	where := "in " + in.dir
	if name == "" {
		found, err = store.List("")
		found = change.Nearest(found, in.dir)
	} else {
		where = "for " + name
		found, err = findChanges(in, store, name)
	}
	held := slices.DeleteFunc(slices.Clone(found), func(stored *change.Stored) bool { return stored.Summary().State != change.Held })
	switch {
	case err != nil:
		return nil, nil, err
	case len(held) == 1:
		return store, held[0], nil
	case len(held) > 1:
		return nil, nil, core.Errorf(core.Usage, "%d changes are held %s", len(held), where).WithHint("name one of `dshkit review list --held`")
	case name != "":
		last := found[len(found)-1].Summary()
		return nil, nil, core.Errorf(core.Stale, "change %s is %s, not held", last.ID, last.State).WithHint("see `dshkit review list --held`")
	}
	return nil, nil, core.Errorf(core.NotFound, "no change is held %s", where).WithHint("`dshkit review list --held --all` lists those of every folder")
}

// askForParts returns the parts, of those offered, that the person wants.
func askForParts(in *invocation, terminal *prompter, held *change.Stored, offered change.Selection) (wanted change.Selection, err error) {
	detail, err := held.Detail()
	if err == nil {
		detail, err = detail.Select(offered)
	}
	if err != nil {
		return wanted, err
	}
	for _, file := range detail.Files {
		for _, part := range partsOf(file) {
			shown, err := change.Detail{ID: detail.ID, State: detail.State, Files: []change.FileDetail{file}}.Select(part)
			if err != nil {
				return wanted, err
			}
			writeDetail(terminal.out, shown)
			switch answer, err := terminal.choose(in.ctx, "Accept this?", "yes", "no", "quit"); {
			case err != nil:
				return wanted, err
			case answer == "quit":
				return wanted, stoppedAtPrompt()
			case answer == "yes":
				wanted.Files, wanted.Hunks = append(wanted.Files, part.Files...), append(wanted.Hunks, part.Hunks...)
			}
		}
	}
	return wanted, nil
}

// partsOf gives a file's hunks, or the file if it has none.
func partsOf(file change.FileDetail) (parts []change.Selection) {
	for _, hunk := range file.Hunks {
		parts = append(parts, change.Selection{Hunks: []string{hunk.ID}})
	}
	if len(parts) == 0 {
		return []change.Selection{{Files: []string{file.Path}}}
	}
	return parts
}
