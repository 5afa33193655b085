// Package semver reads versions and ranges as npm does in strict mode.
package semver

import (
	"fmt"
	"strings"

	gosemver "golang.org/x/mod/semver"
)

// Valid reports whether version is a complete version, such as 1.2.3 or v1.2.3-rc.1+build.
func Valid(version string) bool {
	_, ok := canonical(version)
	return ok
}

// Compare orders two versions. An invalid one is below every valid one.
func Compare(a, b string) int {
	a, _ = canonical(a)
	b, _ = canonical(b)
	return gosemver.Compare(a, b)
}

// Satisfies reports whether the range admits version. The error says which of the two is invalid.
func Satisfies(versionRange, version string, includePrerelease bool) (bool, error) {
	alternatives, ok := parseRange(versionRange, includePrerelease)
	if !ok {
		return false, fmt.Errorf("%q is not a version range", versionRange)
	}
	v, ok := canonical(version)
	if !ok {
		return false, fmt.Errorf("%q is not a version", version)
	}
	for _, all := range alternatives {
		if admits(all, v, includePrerelease) {
			return true, nil
		}
	}
	return false, nil
}

// ValidRange reports whether npm can read versionRange. An empty one admits anything.
func ValidRange(versionRange string) bool {
	_, ok := parseRange(versionRange, false)
	return ok
}

// canonical gives version with a leading v and no build, or "" if it is invalid.
func canonical(version string) (string, bool) {
	v := "v" + strings.TrimPrefix(strings.TrimSpace(version), "v")
	if short := gosemver.Canonical(v); short != "" && strings.HasPrefix(v, short) {
		return short, true
	}
	return "", false
}

func admits(all []comparator, v string, includePrerelease bool) bool {
	invited := includePrerelease || gosemver.Prerelease(v) == ""
	for _, c := range all {
		if !c.holds(gosemver.Compare(v, c.version)) {
			return false
		}
		// A prerelease needs a comparator that names a prerelease of the same release.
		release, _, named := strings.Cut(c.version, "-")
		invited = invited || named && strings.HasPrefix(v, release+"-")
	}
	return invited
}
