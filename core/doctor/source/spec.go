package source

import (
	"cmp"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"dshkit/core"
)

// A target is a spec, understood.
type target struct {
	kind     Kind
	location string // an absolute path, a URL or a package's name
	wanted   string // a version, range or tag; or a git ref
	tagRange string // of a git spec, in place of a ref
	subdir   string // of a git spec
}

var (
	packageName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(@[\w~][\w.~-]*/)?[A-Za-z0-9~][\w.~-]*$`) })
	scpAddress  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w[\w.-]*@\w[\w.-]*:[^-]`) })
	portNumber  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:\d+/`) })
)

// Redact returns spec without the credentials and the query that a URL may carry.
func Redact(spec string) string {
	scheme, rest, isURL := strings.Cut(spec, "://")
	if !isURL {
		return spec
	}
	authority, _, _ := strings.Cut(rest, "/")
	if _, err := url.Parse("https://" + authority); err != nil && strings.Contains(scheme, "http") { // a password with a bare slash
		authority = rest
	}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 && (strings.Contains(scheme, "http") || strings.Contains(authority[:at], ":")) {
		rest = rest[at+1:]
	}
	rest, _, _ = strings.Cut(rest, "?")
	return scheme + "://" + rest
}

func badSpec(spec, why string) error {
	return core.Errorf(core.Usage, "%q %s", Redact(spec), why).WithHint("name a folder, a .tgz file or URL, NAME[@VERSION] or github:OWNER/REPO[#REF]")
}

func isTarball(name string) bool {
	return strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar.gz")
}

func isWeb(address string) bool {
	return strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://")
}

func parseSpec(spec string, options Options) (target, error) {
	address, fragment, _ := strings.Cut(spec, "#")
	scheme, rest, _ := strings.Cut(spec, ":")
	if withoutQuery, _, _ := strings.Cut(address, "?"); isWeb(spec) && isTarball(withoutQuery) {
		return target{kind: KindTarball, location: address}, nil
	}
	if remote, ok := gitRemote(address); ok {
		return parseGit(spec, remote, fragment)
	}
	_, err := os.Stat(core.Resolve(options.Dir, spec))
	exists := err == nil
	switch {
	case spec == "":
		return target{}, badSpec(spec, "names nothing")
	case scheme == "npm" && rest != "":
		return parseName(rest)
	case (scheme == "file" || scheme == "link") && rest != "":
		if u, err := url.Parse(spec); err == nil && strings.HasPrefix(rest, "///") {
			rest = u.Path
		}
		return localTarget(rest, options), nil
	case strings.Contains(spec, "://"):
		return target{}, badSpec(spec, "is not a kind of address that dsh installs from")
	case exists, filepath.IsAbs(spec), isTarball(spec), spec[0] == '.', spec[0] != '@' && strings.ContainsAny(spec, `/\`):
		return localTarget(spec, options), nil
	}
	return parseName(spec)
}

func localTarget(name string, options Options) target {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		name = filepath.Join(home(options.Vars), rest)
	}
	name = core.Resolve(options.Dir, name)
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
		return target{kind: KindTarball, location: name}
	}
	return target{kind: KindFolder, location: name}
}

func home(vars core.Vars) string { return cmp.Or(vars.Get("HOME"), vars.Get("USERPROFILE")) }

func parseName(spec string) (target, error) {
	name, wanted, _ := strings.Cut(spec[1:], "@")
	if name = spec[:1] + name; !packageName().MatchString(name) {
		return target{}, badSpec(spec, "is neither a path that exists nor a package's name")
	}
	return target{kind: KindRegistry, location: name, wanted: wanted}, nil
}

// gitRemote spells address as git takes it. The result never starts with a hyphen.
func gitRemote(address string) (remote string, ok bool) {
	scheme, rest, found := strings.Cut(address, ":")
	if !found {
		return "", false
	}
	repository := strings.TrimSuffix(rest, ".git") + ".git"
	switch scheme {
	case "github", "gitlab":
		return "https://" + scheme + ".com/" + repository, true
	case "bitbucket":
		return "https://bitbucket.org/" + repository, true
	case "gist":
		return "https://gist.github.com/" + path.Base(repository), true
	case "git+ssh", "ssh":
		if short := strings.TrimPrefix(rest, "//"); scpAddress().MatchString(short) && !portNumber().MatchString(short) {
			return short, true
		}
		fallthrough
	case "git", "http", "https", "git+http", "git+https", "git+file":
		return strings.TrimPrefix(address, "git+"), strings.HasPrefix(rest, "//")
	}
	return address, scpAddress().MatchString(address)
}

// parseGit reads a fragment such as "v1", "semver:^1" or "main&path:/packages/a".
func parseGit(spec, remote, fragment string) (target, error) {
	t := target{kind: KindGit, location: remote}
	for part := range strings.SplitSeq(fragment, "&") {
		if subdir, ok := strings.CutPrefix(part, "path:"); ok {
			t.subdir = strings.Trim(strings.TrimPrefix(subdir, "./"), "/")
		} else if tagRange, ok := strings.CutPrefix(part, "semver:"); ok {
			t.tagRange = cmp.Or(tagRange, "*")
		} else {
			t.wanted = part
		}
	}
	if strings.IndexAny(t.wanted, "-+") == 0 || strings.ContainsAny(t.wanted, ":*^~ \n") {
		return target{}, badSpec(spec, "does not end in a branch, tag or commit")
	}
	if t.subdir != "" && !filepath.IsLocal(t.subdir) {
		return target{}, badSpec(spec, "has a path that leaves the repository")
	}
	return t, nil
}
