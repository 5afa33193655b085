package core

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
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

// SettingTable lists every setting.
func SettingTable() []Setting {
	return slices.Concat(modelSettings(), limitSettings(), permissionSettings(), notifySettings(), storageSettings())
}

func modelSettings() []Setting {
	return []Setting{{
		Name: "model", Short: "m", Placeholder: "NAME", Default: "deepseek-flash", Help: "the model to ask",
		assign:  func(s *Settings, v string) error { s.Model = v; return nil },
		project: always,
	}, {
		Name: "effort", Placeholder: "LEVEL", Help: "how hard the model thinks: off, low, high or max",
		assign:  func(s *Settings, v string) error { return oneOf(&s.Effort, v, "off", "low", "high", "max") },
		project: always,
	}, {
		Name: "base-url", Placeholder: "URL", Default: "https://api.deepseek.com", Help: "the model endpoint", alias: "DEEPSEEK_BASE_URL",
		assign: func(s *Settings, v string) error { return endpoint(&s.BaseURL, v) },
	}, {
		Name: "protocol", Placeholder: "NAME", Help: "chat or messages (default: chat, unless the URL ends in /anthropic)",
		assign: func(s *Settings, v string) error { return oneOf(&s.Protocol, v, "chat", "messages") },
	}, {
		Name: "context-window", Placeholder: "TOKENS", Help: "how much the model can read at once",
		assign:  func(s *Settings, v string) error { return count(&s.ContextWindow, v) },
		project: always,
	}}
}

func limitSettings() []Setting {
	return []Setting{{
		Name: "timeout", Placeholder: "TIME", Default: "1h", Help: "stop the run after this long",
		assign:  func(s *Settings, v string) error { return duration(&s.Timeout, v) },
		project: func(current, proposed *Settings) bool { return proposed.Timeout <= current.Timeout },
	}, {
		Name: "idle-timeout", Placeholder: "TIME", Default: "120s", Help: "drop a request that is silent this long",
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
		Name: "currency", Placeholder: "CODE", Default: "CNY", Help: "report costs in CNY or USD",
		assign:  func(s *Settings, v string) error { return oneOf(&s.Currency, v, CNY, USD) },
		project: always,
	}, {
		Name: "prices", Placeholder: "FILE", Help: "prices that override the built-in ones", isPath: true,
		assign: func(s *Settings, v string) error { s.Prices = v; return nil },
	}}
}

func permissionSettings() []Setting {
	return []Setting{{
		Name: "permission-mode", Placeholder: "MODE", Default: string(WorkspaceWrite), Help: "read-only, workspace-write or danger-full-access",
		assign: func(s *Settings, v string) error { return oneOf(&s.Permission, v, Permissions()...) },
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

// errNotPositive refuses the values that other tools take to mean "no limit".
var errNotPositive = errors.New("must be more than zero")

func oneOf[T ~string](field *T, value string, choices ...T) error {
	names := make([]string, len(choices))
	for i, choice := range choices {
		if names[i] = string(choice); strings.EqualFold(value, names[i]) {
			*field = choice
			return nil
		}
	}
	return fmt.Errorf("must be one of %s, not %q", strings.Join(names, ", "), value)
}

func count(field *int, value string) (err error) {
	if *field, err = strconv.Atoi(value); err != nil {
		return fmt.Errorf("must be a whole number, not %q", value)
	}
	return positive(*field > 0)
}

func duration(field *time.Duration, value string) (err error) {
	if *field, err = time.ParseDuration(value); err != nil && !strings.HasPrefix(value, "-") {
		return fmt.Errorf("must be a time with a unit, such as 90s, 15m or 2h, not %q", value)
	}
	return positive(*field > 0)
}

// age is a duration, or a number of days.
func age(field *time.Duration, value string) (err error) {
	if days, ok := strings.CutSuffix(value, "d"); ok {
		n, errDays := strconv.ParseInt(days, 10, 17) // which a duration can hold
		*field, err = time.Duration(n)*24*time.Hour, errDays
	} else {
		*field, err = time.ParseDuration(value)
	}
	if err != nil {
		return fmt.Errorf("must be a time with a unit, such as 12h or 30d, not %q", value)
	}
	return positive(*field > 0)
}

func size(field *int64, value string) error {
	units := map[string]float64{"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40}
	number := strings.TrimRightFunc(value, unicode.IsLetter)
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	unit, known := units[strings.ToLower(value[len(number):])]
	if err != nil || !known {
		return fmt.Errorf("must be a size with a unit, such as 500MB or 4GiB, not %q", value)
	}
	*field = int64(min(n*unit, 1<<62))
	return positive(*field > 0)
}

func costLimit(field **Money, value string) error {
	if strings.EqualFold(value, "none") {
		*field = nil
		return nil
	}
	cost, err := ParseMoney(value)
	if err != nil && value != "0" && !strings.HasPrefix(value, "-") {
		return fmt.Errorf("must be an amount with a currency, such as 2CNY or 0.50USD, not %q", value)
	}
	*field = &cost
	return positive(cost.Amount.IsPositive())
}

func positive(is bool) error {
	if !is {
		return errNotPositive
	}
	return nil
}

// endpoint never quotes the value, which may hold a password.
func endpoint(field *string, value string) error {
	if parsed, err := url.Parse(value); err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New("must be a URL that starts with http:// or https://")
	}
	*field = value
	return nil
}

// Resolve returns path as an absolute one, taking a relative path from dir.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
