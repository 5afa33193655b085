package commands

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"dshkit/core"
	"dshkit/core/export"
	"dshkit/core/session"
)

// parallelExports lets some sessions be read while others wait for the disk. Each is held whole in memory.
const parallelExports = 4

// An exportOutcome is what became of one of many sessions. It is zero if the work stopped before that one.
type exportOutcome struct {
	file         *exportedFile
	unread       *session.Skipped
	priceWarning string
}

// exportSince goes on past a log that cannot be read, and stops at a file that cannot be written.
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
	roots, subagents := activeSince(in, entries, since)
	if len(roots) == 0 {
		in.hint("no session was active in that time; --all takes those of every directory")
	}
	if err := os.MkdirAll(in.path(folder), 0o777); err != nil {
		return nil, core.Errorf(core.IO, "cannot make the folder %s: %w", folder, err).WithHint("give -o a folder that you may write")
	}
	outcomes, err := exportEach(in, roots, subagents, format)
	return reportOutcomes(in, outcomes, skipped), err
}

// reportOutcomes warns in the order of the sessions. Most Markdown files have cuts, so those share a line.
func reportOutcomes(in *invocation, outcomes []exportOutcome, skipped []session.Skipped) *exportReport {
	found, priceWarning, cut := &exportReport{Skipped: skipped}, "", 0
	for _, outcome := range outcomes {
		if file := outcome.file; file != nil {
			found.Files, priceWarning = append(found.Files, *file), cmp.Or(priceWarning, outcome.priceWarning)
			warnOfGaps(in, file.ID, file.Problems)
			if file.Cuts != "" {
				cut++
			}
		} else if outcome.unread != nil {
			found.Skipped = append(found.Skipped, *outcome.unread)
			in.warn("%s", outcome.unread.Reason)
		}
	}
	if cut > 0 {
		in.warn("long texts were cut in %s, where marked; the JSON format cuts nothing", core.Counted(cut, "file"))
	}
	warnOfPrices(in, priceWarning)
	return found
}

// activeSince picks the sessions that get a file. A subagent has one only if its parent is gone.
func activeSince(in *invocation, entries []session.Entry, since time.Time) (roots []session.Entry, subagents session.Families) {
	present := map[string]bool{}
	for _, entry := range entries {
		present[entry.Header.ID] = true
	}
	var children []session.Child
	for _, entry := range entries {
		if entry.Header.IsSubagent() && present[entry.Header.ParentSession] {
			children = append(children, session.Child{Header: entry.Header, Path: entry.Path})
		} else if !entry.Updated().Before(since) && (in.flags.Bool("all") || entry.RanIn(in.dir)) {
			roots = append(roots, entry)
		}
	}
	return roots, session.FamiliesOf(children)
}

func exportEach(in *invocation, roots []session.Entry, subagents session.Families, format export.Format) ([]exportOutcome, error) {
	settings, _ := in.settings() // exportSince has checked them
	earliest := in.env.Now().UnixMilli()
	for _, entry := range roots {
		earliest = min(earliest, entry.Header.CreatedAt)
	}
	pricing, err := pricingSince(in, settings, earliest)
	if err != nil {
		return nil, err
	}
	outcomes, secrets, taken := make([]exportOutcome, len(roots)), secretsByProject(in, settings), map[string]bool{}
	group, ctx := errgroup.WithContext(in.ctx)
	group.SetLimit(parallelExports)
	for i := 0; i < len(roots) && ctx.Err() == nil; i++ {
		entry := roots[i]
		options := exportOptions(in, pricing, entry.Notes, secrets(entry.Header.Cwd))
		target := filepath.Join(exportTarget(in), freeName(entry, taken)+"."+string(format))
		group.Go(func() error {
			log, err := session.SalvageTurns(entry.Path)
			if err != nil {
				outcomes[i].unread = &session.Skipped{Path: entry.Path, Reason: err.Error()}
				return nil //nolint:nilerr // it is reported, and stops no other
			}
			conversation := export.Of(log, subagents, options)
			file, err := exportTo(in, conversation, format, target, entry.Path)
			if err == nil {
				outcomes[i] = exportOutcome{file: &file, priceWarning: conversation.WithChildren.PriceWarning}
			}
			return err
		})
	}
	return outcomes, cmp.Or(group.Wait(), context.Cause(in.ctx))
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
