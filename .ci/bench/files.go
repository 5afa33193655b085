package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// files maps paths to contents.
type files map[string]string

func (f files) write(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

func notePath(i int) string { return fmt.Sprintf("notes/%02d/%04d.txt", i/100, i) }

// noteEnd is the last line of a note, which is found in no other.
func noteEnd(i int) string { return fmt.Sprintf("end of note %d.", i) }

// notes generates count files of 20 lines and about 1 KB.
func (b *bench) notes(count int) files {
	words := strings.Fields("buffer cache client config error file func handle index key list model parse path queue " +
		"read request result return server state stream string task token value write := == { } ( ) if for nil 0 1 42")
	random := rand.New(rand.NewPCG(b.seed, 0))
	notes := files{}
	for i := range count {
		var text strings.Builder
		for range 19 {
			for end := text.Len() + 45; text.Len() < end; {
				text.WriteString(words[random.IntN(len(words))] + " ")
			}
			text.WriteString(words[random.IntN(len(words))] + "\n")
		}
		notes[notePath(i)] = text.String() + noteEnd(i) + "\n"
	}
	return notes
}
