package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"dshkit/core/llm"
	"dshkit/core/tree"
)

// Files is where a run finds its instructions.
type Files struct {
	Project fs.FS  // the repository's root, or the workspace outside git
	Dir     string // the workspace within Project; "." if they are the same
	Homes   []fs.FS
	Shared  bool // read only what the project shares: no Homes and no *.local.md

	SkillDirs []string // the user's own, by rank; not read if Shared
}

// FilesOf returns the files of the project that the workspace dir lies in.
func FilesOf(dir string, homes ...string) Files {
	root := tree.ProjectRoot(dir)
	within, _ := filepath.Rel(root, dir) // root is dir or one of its parents
	files := Files{Project: projectFS(root), Dir: filepath.ToSlash(within)}
	for _, home := range homes {
		if home != "" {
			files.Homes = append(files.Homes, os.DirFS(home))
			files = files.WithSkillsOf(home)
		}
	}
	return files
}

// projectFS opens a project's regular files. It follows no link out of the
// project, by which a cloned repository could send any file to the model.
type projectFS string

func (root projectFS) resolve(name string) (string, error) {
	target, err := filepath.EvalSymlinks(filepath.Join(string(root), filepath.FromSlash(name)))
	if err != nil {
		return "", err
	}
	if within, err := filepath.Rel(string(root), target); err != nil || !filepath.IsLocal(within) {
		return "", errors.New("it is a link that leads out of the project")
	}
	return target, nil
}

func (root projectFS) Open(name string) (fs.File, error) {
	target, err := root.resolve(name)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(target); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return os.Open(target)
}

// Cassettes hold this frame, so its wording is part of their format.
const (
	instructionsOpen  = `<instructions file="`
	instructionsBody  = "\">\n"
	instructionsClose = "\n</instructions>"
)

// Instructions is the message that gives the model an instruction file.
func Instructions(file, text string) llm.Message {
	framed := instructionsOpen + file + instructionsBody + text + instructionsClose
	return llm.Message{Role: llm.User, Source: llm.FromInstructions, Text: framed}
}

// InstructionsIn takes apart a message that Instructions made.
func InstructionsIn(message llm.Message) (file, text string, ok bool) {
	framed, ok := strings.CutPrefix(message.Text, instructionsOpen)
	if !ok || message.Source != llm.FromInstructions {
		return "", "", false
	}
	return strings.Cut(strings.TrimSuffix(framed, instructionsClose), instructionsBody)
}

// ReadDir implements fs.ReadDirFS.
func (root projectFS) ReadDir(name string) ([]fs.DirEntry, error) {
	target, err := root.resolve(name)
	if err != nil {
		return nil, err
	}
	return os.ReadDir(target)
}

// WithSkillsOf returns f with the skills of one more home, which rank last.
func (f Files) WithSkillsOf(home string) Files {
	if home != "" {
		f.SkillDirs = append(f.SkillDirs, filepath.Join(home, "skills"))
	}
	return f
}
