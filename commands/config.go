package commands

import (
	"cmp"
	"strings"

	"github.com/fatih/color"

	"dshkit/core"
	"dshkit/core/redact"
)

func configCommand() *command {
	return &command{
		name:    "config",
		summary: "Print each setting and where it came from",
		description: `From highest to lowest, settings come from flags, DSHKIT_* variables, the
			--config file, the project's .dshkit.yaml and $DSHKIT_HOME/config.yaml. A project's file cannot
			set the endpoint, widen permissions or raise a limit unless --config names it.

			Of the API key, only the source is printed.`,
		examples: []string{
			`dshkit config`,
			`dshkit config --timeout 10m --jq .settings.timeout`,
		},
		settings: runSettings(),
		run:      showConfig,
	}
}

type configReport struct {
	Settings map[string]configEntry `json:"settings"`
	Key      *core.Key              `json:"key"`
	Home     string                 `json:"home"`
	DshHome  string                 `json:"dshHome"`
	Warnings []string               `json:"warnings"`
}

type configEntry struct {
	Value  any    `json:"value"` // text as in a flag, a list of such texts, or nil
	Source string `json:"source"`
	text   string
}

func showConfig(in *invocation) (report, error) {
	settings, err := in.settings()
	if err != nil {
		return nil, err
	}
	found := configReport{Settings: map[string]configEntry{}, Home: settings.Home, DshHome: settings.DshHome, Warnings: settings.Warnings}
	secrets := redact.New(in.env.Vars, in.dir) // a URL can hold one
	for _, origin := range settings.Origins {
		entry := configEntry{Source: origin.Source, text: secrets.Text(strings.Join(origin.Values, ", "))}
		if origin.Setting.Secret && entry.text != "none" && entry.text != "" {
			entry.text = "[REDACTED]"
		}
		if origin.Setting.List {
			entry.Value = origin.Values
		} else if len(origin.Values) > 0 {
			entry.Value = entry.text
		}
		found.Settings[origin.Setting.Name] = entry
	}
	key, err := core.FindKey(in.env.Vars, in.dir, settings.DshHome)
	if err == nil {
		found.Key = &key
	} else if !core.HasCode(err, core.NoAPIKey) {
		return found, err
	}
	return found, nil
}

func (c configReport) writeText(out *stream) {
	const row = "%-16s %-26s %s\n"
	for _, setting := range core.SettingTable() {
		entry := c.Settings[setting.Name]
		source := paint(entry.Source, color.FgCyan)
		if entry.Source == "default" {
			source = paint(entry.Source, color.Faint)
		}
		out.printf(row, setting.Name, cmp.Or(entry.text, "-"), source)
	}
	key := "not found; set " + core.KeyVariable
	if c.Key != nil {
		key = "from " + c.Key.Source
	}
	out.printf("\n%-16s %s\n%-16s %s\n%-16s %s\n", "API key", key, "home", c.Home, "dsh's home", cmp.Or(c.DshHome, "-"))
}
