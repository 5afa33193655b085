package commands

import (
	"slices"
	"strings"

	"github.com/fatih/color"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/git/rewind"
)

func writeRehearsal(out *stream, r rewind.Rehearsal) {
	out.printf("%s\n", paint("Dry run, in a private copy:", color.Bold))
	for _, step := range r.Steps {
		if step.ExitCode == nil {
			writeEffect(out, "skipped", step.Command+" (not rehearsed: "+step.NotRehearsed+")", color.Faint)
		} else if *step.ExitCode != 0 {
			writeEffect(out, "fails", step.Command, color.FgRed)
			out.printf("%s\n", indented(step.Output, strings.Repeat(" ", 12)))
		}
	}
	writeRefMoves(out, r.Refs, r.Stashes)
	if len(r.Index) > 0 {
		writeEffect(out, "index", counted(len(r.Index), "path"))
	}
	writeFileEffects(out, slices.DeleteFunc(slices.Clone(r.Files), func(file change.File) bool {
		_, lost := slices.BinarySearch(r.Lost, file.Path)
		return lost || slices.Contains(r.Conflicts, file.Path)
	}))
	writeEffects(out, "conflict", r.Conflicts, "", color.FgYellow)
	writeEffects(out, "lost", r.Lost, " (git would have no copy of it as it is now)", color.FgRed)
	writeEffects(out, "unsaved", r.Unsaved, " (an undo cannot bring it back)", color.FgRed, color.Bold)
	if len(r.Refs)+len(r.Stashes.Added)+len(r.Stashes.Dropped)+len(r.Index)+len(r.Files)+len(r.Unsaved) == 0 {
		out.printf("  no ref or file would change here\n")
	}
}

func writeEffect(out *stream, kind, what string, style ...color.Attribute) {
	out.printf("  %-8s  %s\n", paint(kind, style...), core.OneLine(what))
}

// maxEffects keeps a swept node_modules from burying the rest.
const maxEffects = 30

func writeEffects(out *stream, kind string, paths []string, remark string, style ...color.Attribute) {
	for _, path := range paths[:min(len(paths), maxEffects)] {
		writeEffect(out, kind, path+remark, style...)
	}
	writeMoreEffects(out, len(paths))
}

func writeFileEffects(out *stream, files []change.File) {
	for _, file := range files[:min(len(files), maxEffects)] {
		if file.OldPath != "" {
			file.Path = file.OldPath + " -> " + file.Path
		}
		writeEffect(out, string(file.Status), file.Path)
	}
	writeMoreEffects(out, len(files))
}

func writeMoreEffects(out *stream, total int) {
	if total > maxEffects {
		writeEffect(out, "", "and "+counted(total-maxEffects, "other")+", which --json lists")
	}
}

func writeRefMoves(out *stream, refs []rewind.RefMove, stashes rewind.StashMoves) {
	value := func(v *string) string {
		switch {
		case v == nil:
			return "(none)"
		case strings.HasPrefix(*v, "refs/"):
			return strings.TrimPrefix(*v, "refs/heads/")
		}
		return abbreviated(*v)
	}
	for _, ref := range refs {
		writeEffect(out, "ref", strings.TrimPrefix(ref.Name, "refs/heads/")+": "+value(ref.From)+" -> "+value(ref.To))
	}
	for _, stash := range stashes.Added {
		writeEffect(out, "stash", "+ "+stash.Message)
	}
	for _, stash := range stashes.Dropped {
		writeEffect(out, "stash", "- "+stash.Message)
	}
}
