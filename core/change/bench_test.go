//go:build unix

package change

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// cpuTime is what this process and its finished children have used.
func cpuTime(b *testing.B) (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(who, &usage))
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// measure times work, after prepare, in wall time and CPU time.
func measure(b *testing.B, name string, prepare, work func()) {
	b.Run(name, func(b *testing.B) {
		var cpu time.Duration
		for b.Loop() {
			b.StopTimer()
			prepare()
			start := cpuTime(b)
			b.StartTimer()
			work()
			cpu += cpuTime(b) - start
		}
		b.ReportMetric(cpu.Seconds()*1000/float64(b.N), "cpu-ms/op")
	})
}

// BenchmarkWideTree works on 50,000 files, 95 MB, in 2,050 folders.
func BenchmarkWideTree(b *testing.B) {
	base := b.TempDir()
	dir, store := filepath.Join(base, "tree"), NewStore(filepath.Join(base, "home"))
	random := rand.New(rand.NewPCG(1, 1))
	write := func(i int) {
		var text []byte
		for size := 200 + random.IntN(3400); len(text) < size; {
			text = fmt.Appendf(text, "\tvalue%d := compute(%d)\n", random.IntN(1000), random.Uint32())
		}
		name := filepath.Join(dir, fmt.Sprintf("area%d/package%d/file%d.go", i/1000, i/25, i))
		check(b, os.MkdirAll(filepath.Dir(name), 0o755))
		check(b, os.WriteFile(name, text, 0o644))
	}
	for i := range 50_000 {
		write(i)
	}
	sh := func(script string) func() { return func() { shell(b, dir, script) } }
	sh(`printf '*.log\n*.py[cod]\n/build/\nnode_modules/\n**/tmp/*.o\n.env*\n' >.gitignore; sleep 1`)()
	editTen := func() {
		for i := range 10 {
			write(i * 5000)
		}
	}
	var tracker *Tracker
	cover := func() {
		tracker = store.Track(dir, TrackOptions{})
		check(b, tracker.Cover(b.Context()))
	}
	coverOnly := func() {
		cover()
		check(b, tracker.Close())
	}

	measure(b, "first/ours", sh("rm -rf ../home"), coverOnly)
	measure(b, "first/shadow-repository", sh("rm -rf ../shadow"), sh("export GIT_DIR=../shadow GIT_WORK_TREE=.; git init -q; git add -A; git write-tree"))

	sh("git init -q; git config gc.auto 0; git add -A; git commit -qm first")()
	coverOnly()
	measure(b, "repeat/ours", editTen, coverOnly)
	measure(b, "repeat/ours-at-finish", func() { cover(); editTen() }, func() { finish(b, tracker) })
	measure(b, "repeat/private-index", editTen, sh(`mkdir -p ../objects; cp .git/index ../index
		export GIT_INDEX_FILE=../index GIT_OBJECT_DIRECTORY=../objects GIT_ALTERNATE_OBJECT_DIRECTORIES=.git/objects
		git add -A; git write-tree`))

	// Each copy is new, since a file system is slow to reuse what was just deleted. Neither side copies objects.
	copies := 0
	next := func() { copies++ }
	measure(b, "copy/ours", next, func() {
		_, err := Copy(b.Context(), dir, fmt.Sprint(base, "/copy", copies), CopyOptions{})
		check(b, err)
	})
	measure(b, "copy/cp-a", next, func() { sh(fmt.Sprintf("mkdir ../copy%d; cp -a area* .git/index ../copy%[1]d", copies))() })
}

func BenchmarkDiff(b *testing.B) {
	dir := b.TempDir()
	before, after := []byte(numberedLines(50_000, never)), []byte(numberedLines(50_000, func(i int) bool { return i%100 == 0 }))
	check(b, os.WriteFile(filepath.Join(dir, "a"), before, 0o644))
	check(b, os.WriteFile(filepath.Join(dir, "b"), after, 0o644))
	measure(b, "ours", func() {}, func() { Unified(Diff(before, after)) })
	measure(b, "git", func() {}, func() { shell(b, dir, "git diff --no-index a b || :") })
}
