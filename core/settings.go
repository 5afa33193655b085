package core

import (
	"slices"
	"strings"
	"sync"
	"time"
)

// Settings are the choices that can come from flags, variables and files alike.
type Settings struct {
	Model         string
	Effort        string // empty leaves it to the server
	BaseURL       string
	Protocol      string // empty: told from BaseURL
	ContextWindow int    // 0 leaves it to the server

	Timeout     time.Duration
	IdleTimeout time.Duration
	MaxSteps    int
	MaxCost     *Money     // nil: no limit
	Budget      *Allowance // nil: no limit
	Currency    Currency
	Prices      string // a price file; empty for the built-in prices alone

	Permission Permission
	AddDirs    []string

	ChangesMaxAge  time.Duration
	ChangesMaxSize int64 // in bytes

	Notify NotifySettings

	Home, DshHome string

	Origins  []Origin // one for each setting, in the order of SettingTable
	Warnings []string // what was ignored, and why
}

// Origin is a setting as it was written, and where.
type Origin struct {
	Setting Setting
	Values  []string // at most one, unless the setting is a list
	Source  string
}

// Setting describes one setting. Its name is also its flag and its key in files.
type Setting struct {
	Name, Short, Placeholder string
	Default, Help            string
	Choices                  []string // the only values, if there are few
	List                     bool
	NoFlag                   bool // it holds for all that is stored, so no single command takes it
	RunOnly                  bool // only run acts on it
	Secret                   bool // its value is never shown

	alias  string // a second variable, which the DSHKIT_ one beats
	isPath bool
	assign func(s *Settings, value string) error
	// project reports whether a cloned repository may turn current into proposed. Nil: never.
	project func(current, proposed *Settings) bool
}

// Variable names the environment variable that holds the setting.
func (s Setting) Variable() string {
	return "DSHKIT_" + strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_"))
}

// SettingTable lists every setting. Callers share it, and must not change it.
var SettingTable = sync.OnceValue(func() []Setting {
	return slices.Concat(modelSettings(), limitSettings(), permissionSettings(), notifySettings(), storageSettings())
})

func modelSettings() []Setting {
	return []Setting{{
		Name: "model", Short: "m", Placeholder: "NAME", Default: "deepseek-flash", Help: "the model to ask",
		assign:  func(s *Settings, v string) error { s.Model = v; return nil },
		project: always,
	}, {
		Name: "effort", Placeholder: "LEVEL", Help: "how hard the model thinks: off, low, high or max", Choices: []string{"off", "low", "high", "max"},
		assign:  func(s *Settings, v string) error { s.Effort = v; return nil },
		project: always,
	}, {
		Name: "base-url", Placeholder: "URL", Default: "https://api.deepseek.com", Help: "the model endpoint", alias: "DEEPSEEK_BASE_URL",
		assign: func(s *Settings, v string) error { return endpoint(&s.BaseURL, v) },
	}, {
		Name: "protocol", Placeholder: "NAME", Help: "chat or messages (default: chat, unless the URL ends in /anthropic)", Choices: []string{"chat", "messages"},
		assign: func(s *Settings, v string) error { s.Protocol = v; return nil },
	}, {
		Name: "context-window", Placeholder: "TOKENS", Help: "how much the model can read at once",
		assign:  func(s *Settings, v string) error { return count(&s.ContextWindow, v) },
		project: always,
	}}
}

func limitSettings() []Setting {
	return []Setting{{
		Name: "timeout", Placeholder: "DURATION", Default: "1h", Help: "stop the run after this long",
		assign:  func(s *Settings, v string) error { return duration(&s.Timeout, v) },
		project: func(current, proposed *Settings) bool { return proposed.Timeout <= current.Timeout },
	}, {
		Name: "idle-timeout", Placeholder: "DURATION", Default: "120s", Help: "drop a request that is silent this long",
		assign:  func(s *Settings, v string) error { return duration(&s.IdleTimeout, v) },
		project: func(current, proposed *Settings) bool { return proposed.IdleTimeout <= current.IdleTimeout },
	}, {
		Name: "max-steps", Placeholder: "N", Default: "500", Help: "stop after this many model replies",
		assign:  func(s *Settings, v string) error { return count(&s.MaxSteps, v) },
		project: func(current, proposed *Settings) bool { return proposed.MaxSteps <= current.MaxSteps },
	}, {
		Name: "max-cost", Placeholder: "AMOUNT", Help: "stop at this cost, such as 2CNY; none for no limit",
		assign:  func(s *Settings, v string) error { return costLimit(&s.MaxCost, v) },
		project: func(current, proposed *Settings) bool { return withinCost(proposed.MaxCost, current.MaxCost) },
	}, budgetSetting(), {
		Name: "currency", Placeholder: "CODE", Default: "CNY", Help: "report costs in CNY or USD", Choices: []string{string(CNY), string(USD)},
		assign:  func(s *Settings, v string) error { s.Currency = Currency(v); return nil },
		project: always,
	}, {
		Name: "prices", Placeholder: "FILE", Help: "prices that override the built-in ones", isPath: true,
		assign: func(s *Settings, v string) error { s.Prices = v; return nil },
	}}
}

func permissionSettings() []Setting {
	return []Setting{{
		Name: "permission-mode", Placeholder: "MODE", Default: string(WorkspaceWrite), Help: "read-only, workspace-write or danger-full-access",
		Choices: []string{string(ReadOnly), string(WorkspaceWrite), string(FullAccess)},
		assign:  func(s *Settings, v string) error { s.Permission = Permission(v); return nil },
		project: func(current, proposed *Settings) bool {
			return current.Permission.Narrower(proposed.Permission) == proposed.Permission
		},
	}, {
		Name: "add-dir", Placeholder: "DIR", Help: "let tools write here too; can be repeated", List: true, isPath: true,
		assign: func(s *Settings, v string) error { s.AddDirs = append(s.AddDirs, v); return nil },
	}}
}

func storageSettings() []Setting {
	return []Setting{{
		Name: "changes-max-age", Default: "30d", Help: "how long changes are kept", NoFlag: true,
		assign: func(s *Settings, v string) error { return age(&s.ChangesMaxAge, v) },
	}, {
		Name: "changes-max-size", Default: "4GiB", Help: "how much disk changes and snapshots may take", NoFlag: true,
		assign: func(s *Settings, v string) error { return size(&s.ChangesMaxSize, v) },
	}}
}

func always(_, _ *Settings) bool { return true }

// withinCost is false across currencies, between which there is no fixed rate.
func withinCost(cost, limit *Money) bool {
	return limit == nil || cost != nil && cost.Currency == limit.Currency && cost.Amount.LessThanOrEqual(limit.Amount)
}
