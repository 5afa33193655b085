//go:build !unix

package core

import "os"

func openInPlace(path string) (*os.File, error) { return os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0) }
