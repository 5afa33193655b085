//go:build !linux && !darwin

package core

import "io/fs"

// StampOf has only the modification time to go by.
func StampOf(info fs.FileInfo) Stamp {
	modified := info.ModTime().UnixNano()
	return Stamp{Modified: modified, Changed: modified}
}
