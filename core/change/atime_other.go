//go:build unix && !linux

package change

const keepAccessTime = 0
