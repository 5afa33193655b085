package sandbox

import (
	"fmt"
	"strings"
)

const sandboxExec = "/usr/bin/sandbox-exec"

const seatbeltBase = `(version 1)
(allow default)
(deny file-write*)
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx")
  (literal "/dev/dtracehelper") (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
`

// seatbelt builds the launcher for macOS. In a profile the last matching rule wins.
// Paths travel as parameters, so none can be read as part of the profile.
func seatbelt(mounts []rule) []string {
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	args := []string{sandboxExec}
	for i, mount := range mounts {
		args = append(args, "-D", fmt.Sprintf("P%d=%s", i, mount.Path))
		switch mount.Access {
		case writable:
			// As with a mount point, the folder itself cannot be moved or removed.
			fmt.Fprintf(&profile, "(allow file-write* (subpath (param \"P%d\")))\n(deny file-write-unlink (literal (param \"P%[1]d\")))\n", i)
		case secret:
			fmt.Fprintf(&profile, "(deny file-read-data file-write* (literal (param \"P%d\")))\n", i)
		default:
			fmt.Fprintf(&profile, "(deny file-write* (subpath (param \"P%d\")))\n", i)
		}
	}
	return append(args, "-p", profile.String(), "--")
}
