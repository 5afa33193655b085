package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"dshkit/core/llm/llmtest"
)

// An agent is a program under test, set up to contact nothing but its scripted model.
type agent struct {
	name  string
	peer  bool
	serve func([]llmtest.Turn) model
	read  func(path string) llmtest.Call
	// launch writes the agent's settings into home.
	launch func(b *bench, home, url string) (launch, error)
}

// launch is a command line, less its task, and the variables that it needs.
type launch struct{ args, env []string }

var (
	dshkit = agent{name: "dshkit", serve: serveStrictly, read: readCall, launch: launchDshkit}
	dsh    = agent{name: "dsh", peer: true, serve: serveStrictly, read: readCall, launch: launchDsh}
	pi     = agent{name: "pi", peer: true, serve: serveStrictly, launch: launchPi,
		read: func(path string) llmtest.Call { return call("read", `{"path":%q}`, path) }}
	codex = agent{name: "codex", peer: true, serve: serveResponses, launch: launchCodex,
		read: func(path string) llmtest.Call { return call("exec_command", `{"cmd":"cat %s","login":false}`, path) }}
)

func readCall(path string) llmtest.Call { return call("read", `{"file_path":%q}`, path) }

func launchDshkit(b *bench, home, url string) (launch, error) {
	return launch{
		args: []string{b.binary},
		env:  []string{"DSHKIT_HOME=" + home, "DEEPSEEK_API_KEY=mock-key", "DEEPSEEK_BASE_URL=" + url},
	}, nil
}

func launchDsh(b *bench, home, url string) (launch, error) {
	return launch{
		args: []string{filepath.Join(b.peers, "dsh/node_modules/.bin/dsh"), "--profile", "headless"},
		env: []string{"DSH_HOME=" + home, "DSH_TELEMETRY_DISABLED=1", "DEEPSEEK_API_KEY=mock-key",
			"DEEPSEEK_BASE_URL=" + url, "DEEPSEEK_SEARCH_BASE_URL=" + url},
	}, nil
}

const piModels = `{"providers":{"mock":{"baseUrl":%q,"api":"openai-completions","apiKey":"mock-key",
"models":[{"id":"mock","contextWindow":1000000}]}}}`

func launchPi(b *bench, home, url string) (launch, error) {
	return launch{
		args: []string{filepath.Join(b.peers, "pi/node_modules/.bin/pi"), "--provider", "mock", "--model", "mock", "-p"},
		env:  []string{"PI_CODING_AGENT_DIR=" + home, "PI_OFFLINE=1", "PI_TELEMETRY=0"},
	}, files{"models.json": fmt.Sprintf(piModels, url)}.write(home)
}

const codexConfig = `model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
analytics = { enabled = false }
feedback = { enabled = false }
otel = { exporter = "none", metrics_exporter = "none" }
features = { plugins = false, apps = false, remote_plugin = false, daemon_auto_start = false, daemon_updates = false, in_app_updates = false }
model_providers.mock = { name = "mock", base_url = %q, wire_api = "responses" }
`

// launchCodex runs the native binary, which is faster than the Node launcher in front of it.
func launchCodex(b *bench, home, url string) (launch, error) {
	native, _ := filepath.Glob(filepath.Join(b.peers, "codex/node_modules/.pnpm/*/node_modules/@openai/codex/vendor/*/bin/codex"))
	if len(native) == 0 {
		return launch{}, fmt.Errorf("no native codex binary under %s", b.peers)
	}
	return launch{
		args: []string{native[0], "exec", "--skip-git-repo-check", "-s", "workspace-write"},
		env:  []string{"CODEX_HOME=" + home},
	}, files{"config.toml": fmt.Sprintf(codexConfig, url)}.write(home)
}

// warmUp installs an agent and runs it once, so that no timed run pays for a cold disk or a new home.
func (b *bench) warmUp(a agent) error {
	if b.warm[a.name] {
		return nil
	}
	if a.peer {
		if err := b.install(a.name); err != nil {
			return err
		}
	}
	b.warm[a.name] = true
	_, err := b.try(job{agent: a})
	return err
}

func (b *bench) install(peer string) error {
	cmd := exec.CommandContext(b.ctx, "bash", ".ci/peers", peer)
	cmd.Stderr = os.Stderr
	folder, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("install %s: %w", peer, err)
	}
	b.peers = strings.TrimSpace(string(folder))
	return nil
}
