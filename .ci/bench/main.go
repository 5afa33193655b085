// Bench times dshkit beside its peers against scripted loopback models, and prints a
// Markdown table. Run it from the checkout's root:
//
//	go run ./.ci/bench [flags] [workload...]
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// A workload measures one kind of work and gives its rows of the table.
type workload struct {
	name string
	run  func(*bench) ([]row, error)
}

var workloads = []workload{
	{"start", startUp},
	{"answer", oneAnswer},
	{"request", firstRequest},
	{"bugfix", bugFix},
	{"reads", manyReads},
	{"growth", growth},
	{"cassette", cassetteOfReads},
	{"suite", manyCassettes},
	{"proxy", proxyExchanges},
	{"proxy-growth", proxyGrowth},
	{"proxy-dsh", proxyOfDsh},
	{"outputs", outputs},
	{"shell", manyCommands},
	{"large", largeWorkspace},
	{"grep", grepGoSource},
	{"snapshot", snapshots},
	{"hold", holdStart},
	{"diff", longDiff},
	{"export", exportLargest},
	{"git-state", gitState},
	{"git-log", gitLog},
	{"git-commit", gitCommit},
	{"sessions", sessionScans},
	{"doctor", doctorChecks},
	{"batch", batchOfAnswers},
	{"commands", everyCommand},
}

// bench is what the workloads share.
type bench struct {
	ctx     context.Context
	runs    int
	seed    uint64
	binary  string // the dshkit under test
	noPeers bool
	only    *regexp.Regexp // the cases of everyCommand
	scratch string
	peers   string          // the folder of .ci/peers
	warm    map[string]bool // the agents that are installed and have run once
}

func main() {
	b := &bench{warm: map[string]bool{}, only: new(regexp.Regexp)}
	flag.IntVar(&b.runs, "runs", 5, "take the median of `N` runs")
	flag.Uint64Var(&b.seed, "seed", 1, "generate the inputs from `SEED`")
	flag.StringVar(&b.binary, "dshkit", "", "time `PROGRAM` instead of building this checkout")
	flag.BoolVar(&b.noPeers, "no-peers", false, "time dshkit alone")
	flag.TextVar(b.only, "only", regexp.MustCompile(""), "in the workload commands, time only those that match `REGEX`")
	flag.Parse()
	if err := b.main(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) main(names []string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	if b.runs < 1 {
		return fmt.Errorf("-runs must be at least 1, not %d", b.runs)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b.ctx = ctx
	if b.scratch, err = makeScratch(); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if err := b.build(); err != nil {
		return err
	}
	if err := b.install("plain"); err != nil {
		return err
	}
	if err := os.Setenv("PATH", filepath.Join(b.peers, "plain/bin")+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
		return err
	}
	head := tableHead
	for _, w := range chosen {
		rows, err := w.run(b)
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		for _, r := range rows {
			fmt.Print(head + r.markdown())
			head = ""
		}
	}
	return nil
}

func choose(names []string) ([]workload, error) {
	if len(names) == 0 {
		return workloads, nil
	}
	var known []string
	for _, w := range workloads {
		known = append(known, w.name)
	}
	var chosen []workload
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("unknown workload %q: choose from %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, workloads[i])
	}
	return chosen, nil
}

// makeScratch avoids the temporary folder, where codex will not keep its helpers.
func makeScratch() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(cache, "dshkit-bench-")
}

func (b *bench) path(parts ...string) string {
	return filepath.Join(b.scratch, filepath.Join(parts...))
}

// build uses the tag that .ci/release does.
func (b *bench) build() (err error) {
	packages := []string{"./.ci/bench/meter"}
	if b.binary == "" {
		b.binary, packages = b.path("bin", "dshkit"), append(packages, ".")
	}
	if b.binary, err = filepath.Abs(b.binary); err != nil {
		return err
	}
	cmd := exec.CommandContext(b.ctx, "go", append([]string{"build", "-tags", "urfave_cli_no_docs", "-o", b.path("bin") + "/"}, packages...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("build, which needs the checkout's root as the working folder: %w", err)
	}
	return nil
}

// buildModule builds a baseline that has a module of its own, to keep its dependencies out of dshkit's.
func (b *bench) buildModule(name string) error {
	cmd := exec.CommandContext(b.ctx, "go", "build", "-o", b.path("bin", name))
	cmd.Dir, cmd.Env, cmd.Stderr = filepath.Join(".ci", "bench", name), append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return cmd.Run()
}
