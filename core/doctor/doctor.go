// Package doctor tells whether a plugin will install, load and work on a version of dsh. It only reads: no plugin
// code, install script or dsh is ever run. Start at Examine and allChecks; each check has a file named after its id.
// CheckProfile adds what only shows when plugins are installed together.
package doctor

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"dshkit/core"
	"dshkit/core/doctor/host"
	"dshkit/core/doctor/source"
)

// parallelTargets is above the number of cores, since a target mostly waits for its download.
const parallelTargets = 8

type namedCheck struct {
	id, purpose string
	run         check
}

// allChecks lists the checks in the order of a report. The first two need no manifest.
func allChecks() []namedCheck {
	return []namedCheck{
		{"host", "The version of dsh is known", func(p *plugin) []Finding { return hostFindings(p.host) }},
		{"source", "The package can be fetched and read", func(*plugin) []Finding { return nil }},
		{"bundle", "dsh can read the manifest, and it declares a bundle", checkBundle},
		{"peers", "The version ranges admit this dsh", checkPeers},
		{"artifacts", "Entry points and patch files are installed", checkArtifacts},
		{"patch", "Patches parse, and their rows fit the host's", checkPatch},
		{"dependencies", "Dependencies install, and none replaces a part of dsh", checkDependencies},
		{"scripts", "Installing runs no script", checkScripts},
		{"imports", "Imported files, packages and names exist", checkImports},
		{"code", "The code leaves processes, evaluation, the network and credentials alone", checkCode},
		{"permissions", "Patches keep the sandbox and approvals, and hold no code", checkPermissions},
		{"health", "The package has a licence, a description and a repository", checkHealth},
	}
}

// Purpose says what holds when the check with this id is OK.
func Purpose(id string) string {
	for _, c := range allChecks() {
		if c.id == id {
			return c.purpose
		}
	}
	return "The parts of a profile work together"
}

// Examine checks each target, which is whatever `dsh plugin add` takes. A target that cannot be
// fetched is a finding; the only error is the end of ctx.
func Examine(ctx context.Context, targets []string, dsh *host.Host, options source.Options) (Report, error) {
	results := make([]Result, len(targets))
	var group errgroup.Group
	group.SetLimit(parallelTargets)
	for i, target := range targets {
		group.Go(func() error {
			pkg, err := source.Fetch(ctx, target, options)
			if err != nil {
				results[i] = unreachable(source.Redact(target), dsh, err)
			} else {
				defer pkg.Close()
				results[i] = readPlugin(pkg, dsh).examine()
			}
			return context.Cause(ctx)
		})
	}
	if err := group.Wait(); err != nil {
		return Report{}, err
	}
	return newReport(dsh, nil, results), nil
}

func newReport(dsh *host.Host, profile *Result, plugins []Result) Report {
	report := Report{Verdict: OK, Host: describeHost(dsh), Profile: profile, Plugins: plugins}
	for _, result := range report.Results() {
		report.Verdict = worse(report.Verdict, result.Verdict)
	}
	return report
}

// Results gives the profile's result, if there is one, and then the plugins'.
func (r Report) Results() []Result {
	if r.Profile == nil {
		return r.Plugins
	}
	return slices.Concat([]Result{*r.Profile}, r.Plugins)
}

// examine runs every check that the manifest allows.
func (p *plugin) examine() Result {
	result := Result{Target: p.Spec, Name: p.name, Version: p.version, Dir: p.Dir}
	for _, c := range allChecks() {
		if p.manifest.exists() || slices.Contains([]string{"host", "source", "bundle"}, c.id) {
			result.Checks = append(result.Checks, newCheck(c.id, c.run(p)))
		} else {
			result.Checks = append(result.Checks, Check{ID: c.id, Status: Skip, Message: "there is no manifest to go by"})
		}
	}
	result.Verdict = verdictOf(result.Checks)
	return result
}

func unreachable(target string, dsh *host.Host, err error) Result {
	failure := core.AsError(err)
	checks := []Check{
		newCheck("host", hostFindings(dsh)),
		newCheck("source", []Finding{{Status: Danger, Message: failure.Message, Fix: failure.Hint}}),
	}
	for _, c := range allChecks()[len(checks):] {
		checks = append(checks, Check{ID: c.id, Status: Skip, Message: "the package could not be read"})
	}
	return Result{Target: target, Verdict: verdictOf(checks), Checks: checks}
}
