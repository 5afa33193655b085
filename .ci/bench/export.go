package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// loadScript opens each session under a root with dsh's own storage backend, and does nothing else.
const loadScript = `import { createRequire } from 'node:module'
import { realpathSync } from 'node:fs'
const [, , peers, root] = process.argv
const installed = createRequire(realpathSync(peers + '/dsh/node_modules/@deepseek-ai/dsh/package.json'))
const load = (name) => import(installed.resolve('@deepseek-ai/' + name))
const context = new (await load('cordis')).Context()
await context.plugin((await load('dsh-session')).default)
await context.plugin((await load('dsh-session-persistence-jsonl')).default, { root, compression: 'zstd' })
for (const { id } of await context.sessionPersistence.list()) {
  console.log((await context.sessionPersistence.inspect(id)).events.at(-1).type)
}
process.exit(0)
`

// exportLargest exports the log of the longest work that a peer is given, beside dsh's loader opening it.
func exportLargest(b *bench) ([]row, error) {
	writer, dir := dsh, b.path("export")
	if b.noPeers {
		writer = dshkit
	}
	if _, err := b.try(b.readsJob(writer, 200)); err != nil {
		return nil, err
	}
	log, err := copyLargestSession(b.path("home", writer.name, "state"), dir)
	if err != nil {
		return nil, err
	}
	loader := agent{name: "dsh's loader", peer: true, launch: func(b *bench, home, _ string) (launch, error) {
		node, script := filepath.Join(b.peers, "node24/bin/node"), filepath.Join(home, "load.mjs")
		return launch{args: []string{node, script, b.peers, filepath.Join(dir, "sessions")}}, files{"load.mjs": loadScript}.write(home)
	}}
	formats := []string{"md", "json", "html"}
	var jobs []printing
	for _, format := range formats {
		jobs = append(jobs, printing{job{agent: dshkit, command: []string{"export", log, "--format", format}}, answer})
	}
	if !b.noPeers {
		jobs = append(jobs, printing{job{agent: loader}, "turn/end"})
	}
	samples, err := b.takeTurns(dir, jobs)
	if err != nil {
		return nil, err
	}
	var rows []row
	for i, format := range formats {
		rows = append(rows, row{work: "`export` of 200 reads as " + format, measure: cpuTime, ours: samples[i], others: samples[len(formats):], divisor: 10})
	}
	return rows, nil
}

// copyLargestSession makes a home that holds only that session, and returns its folder there.
func copyLargestSession(from, to string) (string, error) {
	logs, _ := filepath.Glob(filepath.Join(from, "sessions/*/*/session*.jsonl*"))
	largest, size := "", int64(0)
	for _, log := range logs {
		if info, err := os.Stat(log); err == nil && info.Size() > size {
			largest, size = filepath.Dir(log), info.Size()
		}
	}
	if largest == "" {
		return "", fmt.Errorf("no session under %s", from)
	}
	folder := to + largest[len(from):]
	return folder, os.CopyFS(folder, os.DirFS(largest))
}
