package policy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"dshkit/core/gitexec"
)

// settings is git's configuration, and the branch that selects from it.
type settings struct {
	entries []gitexec.Setting // the last for a key wins
	branch  string            // empty if HEAD is detached
}

type setting struct{ key, value string }

func readSettings(ctx context.Context, repo *gitexec.Repo) (settings, error) {
	listed, err := repo.Settings(ctx)
	if err != nil {
		return settings{}, err
	}
	branch, err := repo.Read(ctx, "branch", "--show-current")
	return settings{listed, strings.TrimSpace(string(branch))}, err
}

func (s settings) all(key string) []string {
	var values []string
	for _, entry := range s.entries {
		if entry.Key == key {
			values = append(values, entry.Value)
		}
	}
	return values
}

// first returns the first of the keys that is set.
func (s settings) first(keys ...string) setting {
	for _, key := range keys {
		if values := s.all(key); len(values) > 0 {
			return setting{key, values[len(values)-1]}
		}
	}
	return setting{}
}

func (s setting) isOn() bool { return s.value != "" && !isFalse(s.value) }

func (s settings) remotes() []string {
	var names []string
	for _, entry := range s.entries {
		if rest, found := strings.CutPrefix(entry.Key, "remote."); found && strings.Contains(rest, ".") {
			names = append(names, rest[:strings.LastIndexByte(rest, '.')])
		}
	}
	return distinct(names)
}

func (s settings) hazards(c Command) []string {
	var hazards []hazard
	for _, remote := range s.remotesOf(c) {
		if c.is("push") {
			hazards = append(hazards, s.pushHazards(c, remote)...)
		} else if c.is("fetch", "pull", "remote update", "remote prune") {
			hazards = append(hazards, s.fetchHazards(c, remote)...)
		}
	}
	// --ff-only on the command line outranks these settings.
	rebase := s.first("branch."+s.branch+".rebase", "pull.rebase")
	return applying(append(hazards, hazard{c.is("pull") && rebase.isOn() && !c.Has("rebase", "no-rebase", "ff-only"),
		rebase.key + " makes this pull rebase, which rewrites local commits; --ff-only or --no-rebase would not"}))
}

// remotesOf lists the remotes that a command reaches, by name, by group or by default.
func (s settings) remotesOf(c Command) []string {
	named := c.repositories()
	if c.Subcommand == "remote" {
		named = c.AllOperands()
	}
	upstream := "branch." + s.branch + ".remote"
	switch {
	case c.is("push") && len(named) > 0:
		return named
	case c.is("push"):
		return []string{s.defaultRemote("branch."+s.branch+".pushremote", "remote.pushdefault", upstream)}
	case c.Has("all"), c.is("remote update") && (len(named) == 0 || slices.Contains(named, "default")),
		len(named) == 0 && s.first("fetch.all").isOn() && !c.Has("no-all"):
		return s.remotes()
	case len(named) == 0:
		return []string{s.defaultRemote(upstream)}
	}
	remotes := slices.Clone(named)
	for _, name := range named {
		remotes = append(remotes, strings.Fields(strings.Join(s.all("remotes."+strings.ToLower(name)), " "))...)
	}
	return remotes
}

func (s settings) defaultRemote(keys ...string) string {
	fallback := "origin"
	if remotes := s.remotes(); len(remotes) == 1 {
		fallback = remotes[0]
	}
	return cmp.Or(s.first(keys...).value, fallback)
}

// SpelledOut gives a push that names no ref the remote, refspecs and options that the settings imply.
// Any other command stays as it is.
func SpelledOut(ctx context.Context, repo *gitexec.Repo, c Command) (Command, error) {
	if !c.is("push") {
		return c, nil
	}
	s, err := readSettings(ctx, repo)
	remote := s.remotesOf(c)[0]
	implied := s.all("remote." + remote + ".push")
	if len(implied) == 0 && s.first("push.default").value == "matching" {
		implied = []string{":"}
	}
	if len(c.refspecs()) == 0 && len(implied) > 0 {
		c.Operands, c.AfterDash = append([]string{remote}, implied...), nil
	}
	for option, key := range map[string]string{"mirror": "remote." + remote + ".mirror", "follow-tags": "push.followtags"} {
		if s.first(key).isOn() {
			c.Options = append(slices.Clip(c.Options), Option{Name: option})
		}
	}
	return c, err
}

func (s settings) pushHazards(c Command, remote string) []hazard {
	key, given := "remote."+remote, c.refspecs()
	configured := s.all(key + ".push")
	// A refspec with no destination takes it from the configured ones, and their force with it.
	consulted := len(given) == 0 || slices.ContainsFunc(given, func(refspec string) bool { return !hasDestination(refspec) })
	return []hazard{
		{s.first(key + ".mirror").isOn(), key + ".mirror makes this push overwrite and delete refs on the remote"},
		{consulted && slices.ContainsFunc(configured, forces), key + ".push makes this a forced push; a refspec SOURCE:DESTINATION would not be"},
		{len(given) == 0 && slices.ContainsFunc(configured, deletes), key + ".push makes this push delete refs on the remote"},
	}
}

func (s settings) fetchHazards(c Command, remote string) []hazard {
	key := "remote." + remote
	prunes := c.is("remote prune") && !c.Has("dry-run") || c.Has("prune") ||
		!c.Has("no-prune", "dry-run") && s.first(key+".prune", "fetch.prune").isOn()
	pruneTags := s.first(key+".prunetags", "fetch.prunetags")
	local := slices.DeleteFunc(s.all(key+".fetch"), func(refspec string) bool { return !writesLocalRefs(refspec) })
	return []hazard{
		{prunes && pruneTags.isOn() && !c.Has("no-prune-tags"), pruneTags.key + " makes this delete local tags that the remote does not have"},
		{!c.is("remote prune") && slices.ContainsFunc(local, forces), key + ".fetch makes this overwrite local branches or tags"},
		{prunes && (len(local) > 0 || !c.Has("prune") && slices.ContainsFunc(c.refspecs(), writesLocalRefs)),
			"the settings of remote " + remote + " make this delete local refs that it does not have"},
	}
}

// writesLocalRefs reports whether a fetch refspec ends anywhere but in the remote-tracking branches.
func writesLocalRefs(refspec string) bool {
	_, destination, _ := strings.Cut(refspec, ":")
	return destination != "" && !strings.HasPrefix(destination, "refs/remotes/")
}
