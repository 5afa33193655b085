package commands

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/doctor"
	"dshkit/core/doctor/host"
	"dshkit/core/doctor/semver"
	"dshkit/core/proc"
	"dshkit/core/redact"
	"dshkit/headless/sandbox"
)

const versionTimeout = 10 * time.Second

type machineReport struct {
	Verdict doctor.Status  `json:"verdict"`
	Checks  []machineCheck `json:"checks"`
}

type machineCheck struct {
	ID      string        `json:"id"`
	Status  doctor.Status `json:"status"`
	Message string        `json:"message"`
	Fix     string        `json:"fix"`
}

func passed(id, message string) machineCheck {
	return machineCheck{ID: id, Status: doctor.OK, Message: message}
}

func lacking(id, message, fix string) machineCheck {
	return machineCheck{ID: id, Status: doctor.Warn, Message: message, Fix: fix}
}

func failing(id string, err error) machineCheck {
	return lacking(id, err.Error(), core.AsError(err).Hint)
}

// examineMachine only warns, since no command needs all of what it looks for.
func examineMachine(in *invocation) (report, error) {
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	dsh, err := findHost(in, settings)
	if err != nil {
		return nil, err
	}
	found := machineReport{Verdict: doctor.OK, Checks: []machineCheck{
		keyCheck(in, settings), endpointCheck(in, settings), gitCheck(in), sandboxCheck(settings),
		homeCheck("home", settings.Home, "DSHKIT_HOME"), homeCheck("dsh-home", settings.DshHome, "DSH_HOME"),
		dshCheck(dsh), nodeCheck(in, dsh), pnpmCheck(in, dsh),
	}}
	for _, check := range found.Checks {
		if check.Status != doctor.OK {
			found.Verdict = doctor.Warn
		}
	}
	return found, cmp.Or(context.Cause(in.ctx), verdictError(in, found.Verdict))
}

func keyCheck(in *invocation, settings core.Settings) machineCheck {
	key, err := core.FindKey(in.env.Vars, in.dir, settings.DshHome)
	if err != nil {
		return failing("key", err)
	}
	return passed("key", "from "+key.Source)
}

func endpointCheck(in *invocation, settings core.Settings) machineCheck {
	endpoint, err := url.Parse(settings.BaseURL)
	if err != nil {
		return lacking("endpoint", "it is not a URL", "correct the base-url setting")
	}
	endpoint.User, endpoint.RawQuery = nil, "" // either may hold a credential
	return passed("endpoint", redact.New(in.env.Vars, in.dir).Text(endpoint.String())+" (not contacted)")
}

func sandboxCheck(settings core.Settings) machineCheck {
	backend, err := sandbox.Detect(settings.Permission)
	if err != nil {
		return failing("sandbox", err)
	}
	return passed("sandbox", string(backend)+", in mode "+string(settings.Permission))
}

func homeCheck(id, dir, variable string) machineCheck {
	switch info, err := os.Stat(dir); {
	case dir == "":
		return lacking(id, "not set", "set "+variable)
	case errors.Is(err, fs.ErrNotExist):
		return passed(id, dir+" (not made yet)")
	case err != nil || !info.IsDir():
		return lacking(id, dir+" is not a folder that can be reached", "set "+variable+" to one")
	}
	return passed(id, dir)
}

func dshCheck(dsh *host.Host) machineCheck {
	switch {
	case !dsh.Known():
		return passed("dsh", "not found; dshkit runs without it")
	case dsh.Unbootable():
		return lacking("dsh", dsh.Version+", which does not start", "install another version")
	}
	return passed("dsh", dsh.Version+" in "+dsh.Dir)
}

func gitCheck(in *invocation) machineCheck {
	version, err := programVersion(in, "git")
	if err != nil {
		return lacking("git", err.Error(), "install git, which `dshkit git`, --worktree and git targets need")
	}
	return passed("git", version)
}

func nodeCheck(in *invocation, dsh *host.Host) machineCheck {
	wanted := "^22.19.0 || >=24"
	if semver.Compare(dsh.Version, "0.2.2-alpha.2") >= 0 {
		wanted = ">=24.9"
	}
	version, err := programVersion(in, "node")
	if err != nil {
		return neededByDsh(dsh, lacking("node", err.Error(), "install Node "+wanted))
	}
	if fits, _ := semver.Satisfies(wanted, version, true); !fits {
		return neededByDsh(dsh, lacking("node", version, "install Node "+wanted+", which dsh needs"))
	}
	return passed("node", version)
}

func pnpmCheck(in *invocation, dsh *host.Host) machineCheck {
	version, err := programVersion(in, "pnpm")
	if err != nil {
		return neededByDsh(dsh, lacking("pnpm", err.Error(), "install pnpm, which `dsh plugin` runs"))
	}
	return passed("pnpm", version)
}

func neededByDsh(dsh *host.Host, check machineCheck) machineCheck {
	if dsh.Known() {
		return check
	}
	return passed(check.ID, check.Message+"; only dsh needs it")
}

// programVersion asks outside the project and with Corepack offline. Otherwise
// pnpm would download and run the version that a package.json names.
func programVersion(in *invocation, program string) (string, error) {
	if _, err := proc.LookPath(program, in.env.Vars); err != nil {
		return "", errors.New("not on the PATH")
	}
	ctx, cancel := context.WithTimeout(in.ctx, versionTimeout)
	defer cancel()
	var printed strings.Builder
	exit, err := proc.Run(ctx, proc.Command{
		Args: []string{program, "--version"}, Stdout: &printed,
		Dir: filepath.VolumeName(in.dir) + string(filepath.Separator), Env: in.env.Vars.With("COREPACK_ENABLE_NETWORK=0"),
	})
	if err != nil || exit.Code != 0 {
		return "", errors.New("`" + program + " --version` failed")
	}
	return strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(printed.String()), program+" version "), "v"), nil
}

func (m machineReport) writeText(out *stream) {
	const indent = 15
	for _, check := range m.Checks {
		out.printf("%-4s %-9s ", paintVerdict(check.Status), check.ID)
		writeWrapped(out, indent, check.Message)
		writeFix(out, indent, check.Fix)
	}
}
