package commands

import (
	"io"
	"path/filepath"
	"slices"

	"github.com/urfave/cli/v2"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/change/render"
	"dshkit/core/redact"
	"dshkit/core/tree"
)

func reviewShowCommand() *command {
	return &command{
		name:     "show",
		operands: "[CHANGE]",
		summary:  "Print a change's files, totals and diff",
		description: `CHANGE is an id, a session or a log of dsh's. The default is the newest change here.
On a terminal the text goes through $PAGER.`,
		examples: []string{
			`dshkit review`,
			`dshkit review last --turn 2 --file src`,
			`dshkit review --patch > fix.patch`,
			`dshkit review --html change.html`,
		},
		flags: append(selectionFlags(),
			&cli.BoolFlag{Name: "stat", Usage: "print only the files and totals"},
			&cli.BoolFlag{Name: "patch", Usage: "print a patch for git apply"},
			&cli.StringFlag{Name: "html", Usage: "write a page that needs no other file to `FILE`, or to stdout for -"},
			&cli.IntFlag{Name: "turn", Usage: "show only turn `N` of the session"},
		),
		run: showChange,
	}
}

func showChange(in *invocation) (report, error) {
	if err := checkShowFlags(in); err != nil {
		return nil, err
	}
	defer collectLater()() // nearly all that a diff allocates is needed until it is printed
	detail, err := detailToShow(in)
	if err != nil {
		return nil, err
	} else if detail == nil {
		return nothingToShow{toStderr: in.flags.Bool("patch") || in.flags.String("html") == "-", in: in}, writePage(in, change.Detail{})
	}
	if *detail, err = detail.Select(selectionOf(in, detail.Dir)); err != nil {
		return nil, err
	}
	found := detailReport{Detail: *detail, in: in}
	switch page := in.flags.String("html"); {
	case in.flags.Bool("patch"):
		writePatch(in, *detail)
		return nil, nil
	case page == "-":
		return nil, writePage(in, *detail)
	case page != "":
		if err := writePage(in, *detail); err != nil {
			return nil, err
		}
		found.HTML = page
	case in.flags.Bool("stat"):
		return statReport{found, summariesOf(*detail)}, nil
	}
	return found, nil
}

func checkShowFlags(in *invocation) error {
	stat, patch, page := in.flags.Bool("stat"), in.flags.Bool("patch"), in.flags.String("html")
	switch {
	case stat && patch || (stat || patch) && page != "":
		return in.command.usageError("--stat, --patch and --html cannot go together")
	case (patch || page == "-") && (in.flags.Bool("json") || in.flags.IsSet("jq")):
		return in.command.usageError("stdout can hold JSON or the patch or page, but not both")
	case in.flags.IsSet("turn") && in.flags.Int("turn") < 1:
		return in.command.usageError("--turn counts from 1")
	}
	return nil
}

func writePatch(in *invocation, detail change.Detail) {
	var to io.Writer = verbatim{in.stdout}
	if in.stdout.terminal {
		to = in.stdout
	}
	prefix := ""
	if below, err := filepath.Rel(tree.ProjectRoot(detail.Dir), detail.Dir); err == nil && below != "." {
		prefix = filepath.ToSlash(below) + "/"
	}
	leftOut, _ := render.Patch(to, detail, prefix) // the stream remembers a failure
	for _, what := range leftOut {
		in.warn("the patch leaves out %s", what)
	}
	for _, remark := range render.Remarks(detail) {
		in.warn("%s", remark)
	}
}

// writePage does what --html asks, if anything.
func writePage(in *invocation, detail change.Detail) error {
	target := in.flags.String("html")
	if target == "" {
		return nil
	}
	secrets, err := secretsAround(in, detail)
	if err == nil && target != "-" {
		_, err = in.outputPath(target)
	}
	if err != nil {
		return err
	} else if target == "-" {
		_ = render.Page(verbatim{in.stdout}, detail, secrets) // the stream remembers a failure
		return nil
	}
	return core.WriteOutput(in.path(target), func(w io.Writer) error { return render.Page(w, detail, secrets) })
}

func secretsAround(in *invocation, detail change.Detail) (*redact.Redactor, error) {
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	return secretsIn(in, settings, detail.Dir), nil
}

// secretsIn knows the secrets of this process, of its directory and of workspace, which may be "".
func secretsIn(in *invocation, settings core.Settings, workspace string) *redact.Redactor {
	key, _ := core.FindKey(in.env.Vars, in.dir, settings.DshHome) // there need be none
	dirs := slices.DeleteFunc([]string{in.dir, workspace}, func(dir string) bool { return dir == "" })
	return redact.New(in.env.Vars.With(core.KeyVariable+"="+key.Value), dirs...)
}

type detailReport struct {
	change.Detail
	HTML string `json:"html,omitempty"` // the page that was written

	in *invocation
}

func (r detailReport) writeText(out *stream) {
	terminal := terminalOf(out)
	if terminal.Stat = r.in.flags.Bool("stat") || r.HTML != ""; r.HTML == "" {
		r.in.paged(func(w io.Writer) error { return terminal.Write(w, r.Detail) })
		return
	}
	_ = terminal.Write(verbatim{out}, r.Detail) // the stream remembers a failure
	out.printf("\nWrote %s\n", r.HTML)
}

// statReport has the files without their hunks.
type statReport struct {
	detailReport
	Files []change.File `json:"files"`
}

func summariesOf(detail change.Detail) (files []change.File) {
	for _, file := range detail.Files {
		files = append(files, file.File)
	}
	return files
}

type nothingToShow struct {
	ID         *string       `json:"id"`
	Files      []change.File `json:"files"`
	NotCovered []change.Gap  `json:"notCovered"`
	Notes      []string      `json:"notes"`

	toStderr bool // stdout is for a patch or a page
	in       *invocation
}

func (n nothingToShow) writeText(out *stream) {
	if n.toStderr {
		n.in.warn("no changes to show")
	} else {
		out.printf("No changes to show.\n")
	}
}
