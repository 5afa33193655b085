package gitexec

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dshkit/core"
)

// disarm returns a call that does the same without any program of the configuration.
// It looks each time, since whatever ran in between may have written to it.
func (r *Repo) disarm(ctx context.Context, call Call) (Call, error) {
	name, next := subcommand(call.Args)
	settings, options := alwaysOff(), inertOptions(name)
	// Git looks inside a submodule with that one's configuration. Listing them
	// costs a pass over the index, so where none is declared git stays out instead.
	_, err := os.Lstat(filepath.Join(r.Root, ".gitmodules"))
	declared := err == nil
	if !declared && slices.Contains([]string{"status", "diff", "diff-files", "diff-index"}, name) {
		options = append(options, "--ignore-submodules=dirty")
	}
	if !needsNoNamedProgram(name, call.Args[next:]) {
		site := Call{Args: call.Args[:max(next-1, 0)], Dir: call.Dir, Env: call.Env}
		named, err := r.namedPrograms(ctx, site, declared && !staysOutOfSubmodules(name))
		if err != nil {
			return call, err
		}
		settings = append(settings, named...)
	}
	env := []string{"GIT_OPTIONAL_LOCKS=0"}
	if !mayConnect(name, settings) {
		env = append(env, "GIT_ALLOW_PROTOCOL=")
	}
	call.Args = slices.Concat(call.Args[:next], options, call.Args[next:])
	call.Env = slices.Concat(env, call.Env, asVariables(r.vars.With(call.Env...), settings))
	return call, nil
}

// mayConnect is false where a connection would be a side effect, as when a partial clone
// fetches what it lacks, or where no option can replace the remote's own upload-pack.
func mayConnect(subcommand string, settings []Setting) bool {
	if subcommand == "remote" {
		return !slices.ContainsFunc(settings, func(s Setting) bool { return strings.HasSuffix(s.Key, ".uploadpack") })
	}
	return subcommand == "clone" || subcommand == "fetch" || subcommand == "ls-remote"
}

func alwaysOff() []Setting {
	return []Setting{
		{"core.fsmonitor", "false"}, {"core.hooksPath", os.DevNull}, {"core.alternateRefsCommand", "true"},
		{"diff.autoRefreshIndex", "false"}, {"diff.external", ""}, {"diff.submodule", "short"},
		{"gc.auto", "0"}, {"maintenance.auto", "false"},
		{"log.showSignature", "false"}, {"merge.verifySignatures", "false"},
		{"commit.gpgSign", "false"}, {"tag.gpgSign", "false"}, {"tag.forceSignAnnotated", "false"},
		{"gpg.program", "false"}, {"gpg.x509.program", "false"}, {"gpg.ssh.program", "false"}, {"gpg.ssh.defaultKeyCommand", "false"},
	}
}

func inertOptions(subcommand string) []string {
	switch subcommand {
	case "diff", "log", "show":
		return []string{"--no-ext-diff", "--no-textconv"}
	case "fetch", "ls-remote":
		return []string{"--upload-pack=git-upload-pack"} // of this Setting the first value wins, not the last
	}
	return nil
}

func staysOutOfSubmodules(subcommand string) bool {
	return slices.Contains([]string{"cat-file", "commit-tree", "diff-tree", "hash-object", "symbolic-ref", "update-ref", "write-tree"}, subcommand)
}

// namedPrograms switches off the programs whose keys hold a name of the user's choosing.
// The arguments of site are git's own options, which come before a subcommand.
func (r *Repo) namedPrograms(ctx context.Context, site Call, withSubmodules bool) ([]Setting, error) {
	ask := func(args ...string) ([]byte, error) {
		return r.Output(ctx, Call{Args: slices.Concat(site.Args, args), Dir: site.Dir, Env: site.Env})
	}
	keys, err := ask("config", "--null", "--name-only", "--list")
	if err != nil {
		return nil, err
	}
	var settings []Setting
	for key := range strings.SplitSeq(string(keys), "\x00") {
		settings = append(settings, switchOff(key)...)
	}
	if !withSubmodules {
		return settings, nil
	}
	index, err := ask("-c", "core.fsmonitor=false", "ls-files", "-z", "--stage", "--", ":/")
	for _, dir := range checkedOutSubmodules(r.dir(site), index) {
		inner, err := r.namedPrograms(ctx, Call{Dir: dir, Env: []string{"GIT_DIR=.git", "GIT_WORK_TREE=."}}, true)
		if err != nil && !core.HasCode(err, core.GitFailed) { // a broken one is for the call itself to report
			return nil, err
		}
		settings = append(settings, inner...)
	}
	return settings, err
}

// checkedOutSubmodules reads the output of `ls-files --stage` in dir. Like git, it follows no link.
func checkedOutSubmodules(dir string, index []byte) (dirs []string) {
	for entry := range bytes.SplitSeq(index, []byte{0}) {
		if !bytes.HasPrefix(entry, []byte("160000 ")) {
			continue
		}
		_, name, _ := bytes.Cut(entry, []byte("\t"))
		path := filepath.Join(dir, string(name))
		resolved, _ := filepath.EvalSymlinks(path)
		if _, err := os.Lstat(filepath.Join(path, ".git")); err == nil && resolved == path {
			dirs = append(dirs, path)
		}
	}
	return dirs
}

// switchOff gives the settings that undo key, if it names a program.
func switchOff(key string) []Setting {
	section, _, _ := strings.Cut(key, ".")
	last := strings.LastIndexByte(key, '.')
	if last <= len(section) {
		return nil
	}
	prefix := key[:last+1]
	switch section + key[last:] {
	case "filter.clean", "filter.smudge", "filter.process":
		return []Setting{{key, ""}, {prefix + "required", "false"}}
	case "diff.command":
		return []Setting{{key, ""}}
	case "diff.textconv":
		return []Setting{{key, "cat"}, {prefix + "cachetextconv", "false"}}
	case "merge.driver":
		return []Setting{{key, "git merge-file --marker-size=%L -L ours -L base -L theirs %A %O %B"}}
	case "remote.uploadpack":
		return []Setting{{key, "git-upload-pack"}}
	case "hook.command":
		return []Setting{{prefix + "enabled", "false"}}
	}
	return nil
}
