package commands

import "runtime"

// collectLater lets the heap grow by a bounded amount before garbage is collected, until done
// is called. A short burst of decoding otherwise spends a fifth of its time collecting a few MiB.
func collectLater() (done func()) {
	ballast := make([]byte, 24<<20) // never touched, so it takes no memory
	return func() { runtime.KeepAlive(ballast) }
}
