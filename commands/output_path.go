package commands

import (
	"os"

	"dshkit/core"
	"dshkit/core/tree"
)

// outputPath resolves a file that the user named for writing, and checks that it can be written.
func (in *invocation) outputPath(given string) (string, error) {
	switch {
	case given == "-":
		return "", core.Errorf(core.Usage, "cannot write this file to stdout, which holds the result").WithHint("name a file; ./- is one called -")
	case given != "" && os.IsPathSeparator(given[len(given)-1]): // resolving would drop the slash
		return "", core.Errorf(core.Usage, "cannot write %s: it names a folder", given).WithHint("add the name of a file")
	}
	return tree.Resolve(in.path(given)), core.CheckOutput(in.path(given))
}
