//go:build !unix

package change

import (
	"io"
	"os"
)

const (
	readFlags   = os.O_RDONLY
	createFlags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
)

// OpenListed opens what a listing has shown to be a file.
func OpenListed(name string) (io.ReadCloser, error) { return os.Open(name) }
