//go:build !darwin

package commands

import (
	"fmt"
	"os"

	"dshkit/core/tree"
)

// pathOfOpenFile names no real file where the system does not tell.
func pathOfOpenFile(file *os.File) string {
	return tree.Resolve(fmt.Sprintf("/proc/self/fd/%d", file.Fd()))
}
