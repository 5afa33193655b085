// Package sandboxtest lets a test meet a machine that lacks a sandbox's ingredients.
package sandboxtest

import (
	"runtime"
	"testing"
)

// Feature is something that the kernel can be made to refuse.
type Feature int

// The features. A machine with neither has no backend.
const (
	Landlock Feature = iota
	Mounts           // without them bubblewrap fails too
)

// Lack makes the kernel refuse features to the calling goroutine, for the rest
// of its life, and to every process that it starts. Other goroutines, subtests
// included, are not affected. Where that cannot be done the test is skipped.
func Lack(t testing.TB, features ...Feature) {
	t.Helper()
	runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
	if err := refuse(features); err != nil {
		t.Skipf("cannot install a seccomp filter: %v", err)
	}
}
