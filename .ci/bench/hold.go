package main

import (
	"fmt"
	"os"
	"os/exec"
	"time"

	"dshkit/core/llm/llmtest"
)

// holdStart times `run --hold` up to its first request, when the copy is ready, beside `cp -a`.
func holdStart(b *bench) ([]row, error) {
	dir, workspace := b.path("held"), b.notes(50_000)
	for name, text := range workspace {
		workspace[name] = text + text[:900] // 95 MB in all
	}
	if err := workspace.write(dir); err != nil {
		return nil, err
	}
	asked := make(chan time.Time, 1)
	server := llmtest.Start(func(llmtest.Received) llmtest.Turn {
		asked <- time.Now()
		return llmtest.Turn{Text: answer}
	})
	defer server.Close()

	var ours, theirs []usage
	for range b.runs {
		started, copied := b.synced(), b.path("copy")
		if out, err := exec.CommandContext(b.ctx, "cp", "-a", dir, copied).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("cp: %w: %s", err, tail(out))
		}
		theirs = append(theirs, usage{wall: time.Since(started).Seconds()})
		if err := os.RemoveAll(copied); err != nil {
			return nil, err
		}

		started = b.synced()
		if _, err := b.execute(job{agent: dshkit, flags: []string{"--hold"}}, dir, server.URL); err != nil {
			return nil, err
		}
		ours = append(ours, usage{wall: (<-asked).Sub(started).Seconds()})
	}
	return []row{{
		work: "`--hold` among 50,000 files, to its first request", measure: wallTime, divisor: 1,
		ours: sample{"dshkit", outcome{usage: medians(ours)}}, others: []sample{{"`cp -a`", outcome{usage: medians(theirs)}}},
	}}, nil
}

// synced returns the time once the disk has caught up, so that neither side pays for the other's writes.
func (b *bench) synced() time.Time {
	_ = exec.CommandContext(b.ctx, "sync", "-f", b.scratch).Run()
	return time.Now()
}
