package commands

import (
	"cmp"
	"crypto/rand"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"dshkit/cassette"
	"dshkit/core"
	"dshkit/core/agent"
	"dshkit/core/billing"
	"dshkit/core/llm"
	"dshkit/core/tree"
	"dshkit/headless/sandbox"
	"dshkit/headless/tools"
)

// A world is what the caller's settings give an agent to work with.
type world struct {
	task      agent.Task // all but its prompt and its listener
	keySource *string
	sandbox   *sandbox.Backend
}

func newWorld(in *invocation, settings core.Settings) (*world, error) {
	prices, err := billing.LoadPrices(settings.Prices)
	if err != nil {
		return nil, err
	}
	addDirs, err := writableFolders(in, settings)
	if err != nil {
		return nil, err
	}
	temp, err := filepath.Abs(tempRoot(in.env.Vars))
	if err != nil {
		return nil, err
	}
	return &world{task: agent.Task{
		Spec: agent.Spec{
			Model: settings.Model, Effort: llm.Effort(settings.Effort), ContextWindow: settings.ContextWindow,
			Limits: agent.Limits{Timeout: settings.Timeout, MaxSteps: settings.MaxSteps},
		},
		Grant: agent.Grant{
			Endpoint:   llm.Endpoint{BaseURL: settings.BaseURL, Protocol: llm.Protocol(settings.Protocol), IdleTimeout: settings.IdleTimeout},
			Permission: settings.Permission, AddDirs: addDirs, Home: settings.Home, Keep: in.retention(settings), Vars: in.env.Vars,
			NoNetwork: in.flags.Bool("no-network"),
			Secrets:   secretFiles(in, settings, addDirs),
		},
		Root: in.dir, Dir: in.dir, Temp: filepath.Join(tree.Resolve(temp), "dshkit-"+rand.Text()[:12]),
		Outputs: append(redirectedOutputs(in.env), in.share.outputs...),
		Files:   agent.FilesOf(in.dir, settings.DshHome, settings.Home),
		Budget: billing.NewBudget(billing.BudgetConfig{
			Prices: prices, Home: settings.Home, Currency: settings.Currency, MaxCost: settings.MaxCost, Allowance: settings.Budget,
			Now: in.env.Now, Within: in.share.budget,
		}),
	}}, nil
}

// secretFiles leaves out a --config file that lies among the user's work: hidden, it would look changed to git.
func secretFiles(in *invocation, settings core.Settings, addDirs []string) []string {
	files := core.KeyFiles(settings.DshHome)
	config := in.path(in.flags.String("config"))
	holdsConfig := func(dir string) bool { return liesIn(dir, config) }
	if config != "" && !holdsConfig(tree.ProjectRoot(in.dir)) && !slices.ContainsFunc(addDirs, holdsConfig) {
		files = append(files, config)
	}
	return files
}

// liesIn follows the links in both paths.
func liesIn(dir, path string) bool {
	within, err := filepath.Rel(tree.Resolve(dir), tree.Resolve(path))
	return err == nil && filepath.IsLocal(within)
}

// tempRoot is os.TempDir for the environment of a run.
func tempRoot(vars core.Vars) string {
	if runtime.GOOS == "windows" {
		return cmp.Or(vars.Get("TMP"), vars.Get("TEMP"), vars.Get("USERPROFILE"))
	}
	return cmp.Or(vars.Get("TMPDIR"), "/tmp")
}

func writableFolders(in *invocation, settings core.Settings) ([]string, error) {
	if in.flags.IsSet("add-dir") && settings.Permission != core.WorkspaceWrite {
		return nil, in.command.usageError("--add-dir does nothing under --permission-mode %s", settings.Permission)
	}
	var folders []string
	for _, dir := range settings.AddDirs {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return nil, core.Errorf(core.NotFound, "add-dir names %s, which is not a folder", dir).WithHint("make it first")
		}
		folders = append(folders, tree.Resolve(dir))
	}
	return folders, nil
}

// redirectedOutputs names the files, if any, to which the shell sent stdout and stderr.
func redirectedOutputs(env core.Env) []string {
	var paths []string
	for _, stream := range []any{env.Stdout, env.Stderr} {
		if file, ok := stream.(*os.File); ok {
			if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
				paths = append(paths, pathOfOpenFile(file))
			}
		}
	}
	return slices.Compact(paths)
}

// connect finds, before the first request, what would keep the live sides from working.
func (w *world) connect(in *invocation, settings core.Settings, live cassette.Live) error {
	if live.Model {
		if err := w.connectModel(in, settings); err != nil {
			return err
		}
	}
	if live.Shell() {
		backend, err := sandbox.Detect(settings.Permission)
		if err == nil && w.task.Grant.NoNetwork {
			err = sandbox.CheckOffline(backend)
		}
		if err != nil {
			return err
		}
		w.sandbox = &backend
	}
	return nil
}

func (w *world) connectModel(in *invocation, settings core.Settings) error {
	endpoint, model := &w.task.Grant.Endpoint, w.task.Spec.Model
	key, err := core.FindKey(in.env.Vars, in.dir, settings.DshHome)
	if err == nil {
		endpoint.Key, w.keySource = key.Value, &key.Source
	} else if !core.HasCode(err, core.NoAPIKey) || model == "" || llm.NeedsKey(*endpoint, model) {
		return err
	}
	if warning := w.task.Budget.Warning(); warning != "" {
		in.warn("%s", warning)
	}
	if model == "" { // each cassette names its own
		return endpoint.Validate()
	}
	if err := w.task.Budget.Admit(model); err != nil {
		return err
	}
	if vision := w.task.Spec.VisionModel; vision != "" {
		if err := w.task.Budget.Admit(vision); err != nil {
			return err
		}
	}
	return endpoint.Validate()
}

func parseLive(in *invocation) (cassette.Live, error) {
	return cassette.ParseLive(in.flags.StringSlice("live"), tools.Names())
}
