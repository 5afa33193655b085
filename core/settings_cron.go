package core

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/viper"
)

// NotifyVariable holds the URL that notices go to, which is a secret.
const NotifyVariable = "DSHKIT_NOTIFY"

// Allowance is what a project may spend in any stretch of time as long as Period.
type Allowance struct {
	Limit  Money
	Period time.Duration
}

// NotifySettings say who hears of a run's end, and when.
type NotifySettings struct {
	URL    string // empty: nobody
	On     string
	Format string // empty: told from URL
}

func budgetSetting() Setting {
	return Setting{
		Name: "budget", Placeholder: "AMOUNT/DURATION", Help: "stop when this project's runs have cost this much, such as 60CNY/30d",
		assign: func(s *Settings, v string) error { return allowance(&s.Budget, v) },
		project: func(current, proposed *Settings) bool {
			was, next := current.Budget, proposed.Budget
			return was == nil || next != nil && withinCost(&next.Limit, &was.Limit) && next.Period >= was.Period
		},
	}
}

func allowance(field **Allowance, value string) error {
	if strings.EqualFold(value, "none") {
		*field = nil
		return nil
	}
	amount, period, _ := strings.Cut(value, "/")
	limit, err := ParseMoney(amount)
	parsed := Allowance{Limit: limit}
	if err = errors.Join(err, age(&parsed.Period, strings.TrimSpace(period))); err != nil && !errors.Is(err, errNotPositive) {
		return fmt.Errorf("must be an amount and a time, such as 60CNY/30d or 1USD/12h, not %q", value)
	}
	*field = &parsed
	return positive(err == nil && limit.Amount.IsPositive())
}

func notifySettings() []Setting {
	return []Setting{{
		Name: "notify", Placeholder: "URL", Help: "post a notice to this webhook when the run ends; none for no notice", RunOnly: true, Secret: true,
		assign: func(s *Settings, v string) error {
			if strings.EqualFold(v, "none") {
				return nil
			}
			return endpoint(&s.Notify.URL, v)
		},
	}, {
		Name: "notify-on", Placeholder: "WHEN", Default: "always", Help: "notify on failure, on change (or failure), or always", RunOnly: true,
		Choices: []string{"failure", "change", "always"},
		assign:  func(s *Settings, v string) error { s.Notify.On = v; return nil },
	}, {
		Name: "notify-format", Placeholder: "NAME", Help: "feishu, lark, wecom, slack or json (default: told from the URL)", RunOnly: true,
		Choices: []string{"feishu", "lark", "wecom", "slack", "json"},
		assign:  func(s *Settings, v string) error { s.Notify.Format = v; return nil },
	}}
}

// SalvageNotify finds who is to hear of a run even if LoadSettings fails: it
// passes over every mistake, and never opens a project's file.
func SalvageNotify(from SettingSources) NotifySettings {
	loader := settingLoader{SettingSources: from, chosen: viper.New(), userHome: userHome(from.Vars)}
	var inFiles []choice
	if home := loader.homeOf("DSHKIT_HOME", ".dshkit"); home != "" {
		inFiles = salvageFile(filepath.Join(home, "config.yaml"))
	}
	for _, next := range slices.Concat(inFiles, salvageFile(from.Config), loader.fromVars(), loader.fromFlags()) {
		_ = loader.choose(next) // LoadSettings has reported it
	}
	return loader.settings().Notify
}

// salvageFile reads line by line, so that one which is no YAML does not hide the others.
func salvageFile(path string) (choices []choice) {
	text, _ := readSmallFile(path)
	for line := range strings.Lines(text) {
		if entry, _ := yamlEntries(line); len(entry) == 2 {
			if origin, err := readEntry(path, entry[0].Value, entry[1]); err == nil && origin.Values != nil {
				choices = append(choices, choice{Origin: origin})
			}
		}
	}
	return choices
}
