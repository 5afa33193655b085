package commands

import (
	"runtime"
	"runtime/debug"
)

// collectLater lets the heap grow by a bounded amount before garbage is collected, until done
// is called. A short burst of decoding otherwise spends a fifth of its time collecting a few MiB.
func collectLater() (done func()) {
	// The ballast would itself start a collection. This puts the first one off until 60 MiB, and that one ends it.
	const firstGrowth = 1500
	if usual := debug.SetGCPercent(firstGrowth); usual != firstGrowth {
		runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
	ballast := make([]byte, 24<<20) // never touched, so it takes no memory
	return func() { runtime.KeepAlive(ballast) }
}
