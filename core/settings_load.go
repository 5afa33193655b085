package core

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/viper"
)

// SettingSources says where LoadSettings looks.
type SettingSources struct {
	Vars   Vars
	Dir    string              // the working directory, absolute
	Config string              // the file named by --config, absolute; may be empty
	Flags  map[string][]string // the setting flags that were given, by name
}

// choice is an Origin that has yet to be checked.
type choice struct {
	Origin
	base      string // where its relative paths start
	untrusted bool
}

// LoadSettings gathers the settings. From highest to lowest: flags, variables,
// the --config file, the project's file, the user's file, defaults.
func LoadSettings(from SettingSources) (Settings, error) {
	loader := settingLoader{SettingSources: from, chosen: viper.New(), userHome: userHome(from.Vars)}
	if loader.userHome == "" && from.Vars.Get("DSHKIT_HOME") == "" {
		return Settings{}, Errorf(BadConfig, "this user has no home folder").WithHint("set DSHKIT_HOME to a folder in which dshkit may keep its state")
	}
	home := loader.homeOf("DSHKIT_HOME", ".dshkit")
	inFiles, err := loader.fromFiles(home)
	if err = cmp.Or(err, checkVars(from.Vars)); err != nil {
		return Settings{}, err
	}
	for _, next := range slices.Concat(defaults(home), inFiles, loader.fromVars(), loader.fromFlags()) {
		if err := loader.choose(next); err != nil {
			return Settings{}, err
		}
	}
	settings := loader.settings()
	settings.Home, settings.DshHome = home, loader.homeOf("DSH_HOME", ".dsh")
	settings.Warnings = loader.warnings
	return settings, nil
}

type settingLoader struct {
	SettingSources
	chosen   *viper.Viper // the winning Origin of each setting so far
	userHome string
	warnings []string
}

// settings returns what has been chosen so far.
func (l *settingLoader) settings() Settings {
	var settings Settings
	for _, setting := range SettingTable() {
		origin, _ := l.chosen.Get(setting.Name).(Origin)
		_ = origin.assignTo(&settings) // choose has checked it
		settings.Origins = append(settings.Origins, origin)
	}
	return settings
}

// choose lets next replace what lower sources said, if it is valid and allowed.
func (l *settingLoader) choose(next choice) error {
	setting := next.Setting
	if next.untrusted && setting.project == nil {
		l.ignore(next, "set it")
		return nil
	}
	if setting.isPath {
		next.Values = slices.Clone(next.Values)
		for i, path := range next.Values {
			next.Values[i] = l.resolve(next.base, path)
		}
	}
	var proposed Settings
	err := next.assignTo(&proposed)
	switch {
	case next.untrusted && (errors.Is(err, errNotPositive) || err == nil && !setting.project(new(l.settings()), &proposed)):
		l.ignore(next, "loosen it")
	case err != nil && next.Source == "--"+setting.Name:
		return Errorf(Usage, "%s %w", next.Source, err).WithHint("correct the flag, or leave it out")
	case err != nil:
		return Errorf(BadConfig, "%s: %s %w", next.Source, setting.Name, err).WithHint("correct the value, or remove it")
	default:
		l.chosen.Set(setting.Name, next.Origin)
	}
	return nil
}

func (l *settingLoader) ignore(ignored choice, deed string) {
	l.warnings = append(l.warnings, fmt.Sprintf("%s: %s is ignored: a project's file cannot %s unless --config names that file", ignored.Source, ignored.Setting.Name, deed))
}

func (o Origin) assignTo(settings *Settings) (err error) {
	for _, value := range o.Values {
		if o.Setting.Choices != nil {
			if value, err = OneOf(value, o.Setting.Choices); err != nil {
				return err
			}
		}
		if err := o.Setting.assign(settings, value); err != nil {
			return err
		}
	}
	return nil
}

func defaults(home string) []choice {
	var choices []choice
	for _, setting := range SettingTable() {
		origin := Origin{Setting: setting, Source: "default"}
		if setting.Default != "" {
			origin.Values = []string{setting.Default}
		} else if prices := filepath.Join(home, "prices.yaml"); setting.Name == "prices" && isFile(prices) {
			origin.Values = []string{prices}
		}
		choices = append(choices, choice{Origin: origin})
	}
	return choices
}

// fromVars takes an empty variable for an unset one, as CI systems write them.
func (l *settingLoader) fromVars() []choice {
	var choices []choice
	for _, setting := range SettingTable() {
		for _, name := range []string{setting.Variable(), setting.alias} {
			value := strings.TrimSpace(l.Vars.Get(name))
			if name == "" || value == "" {
				continue
			}
			values := []string{value}
			if setting.List {
				values = slices.DeleteFunc(filepath.SplitList(value), func(item string) bool { return item == "" })
			}
			choices = append(choices, choice{Origin: Origin{setting, values, name}, base: l.Dir})
			break
		}
	}
	return choices
}

func (l *settingLoader) fromFlags() []choice {
	var choices []choice
	for _, setting := range SettingTable() {
		if values := l.Flags[setting.Name]; len(values) > 0 {
			if !setting.List {
				values = values[len(values)-1:]
			}
			choices = append(choices, choice{Origin: Origin{setting, values, "--" + setting.Name}, base: l.Dir})
		}
	}
	return choices
}

// checkVars refuses a slip in a variable's name, which could leave a run without its limit.
// Other names that start with DSHKIT_, such as a CI job's DSHKIT_VERSION, are not ours to judge.
func checkVars(vars Vars) error {
	for _, pair := range vars {
		name, value, _ := strings.Cut(pair, "=")
		key, ours := strings.CutPrefix(name, "DSHKIT_")
		if !ours || value == "" {
			continue
		}
		if meant, ok := findSetting(suggestSetting(key)); ok && meant.Variable() != name && IsSlip(foldKey(key), foldKey(meant.Name)) {
			return Errorf(BadConfig, "the variable %s names no setting", name).WithHint("did you mean %s?", meant.Variable())
		}
	}
	return nil
}

// userHome asks the system when there is no HOME, as under some schedulers.
func userHome(vars Vars) string {
	if home := cmp.Or(vars.Get("HOME"), vars.Get("USERPROFILE")); home != "" {
		return home
	}
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return ""
}

func (l *settingLoader) homeOf(variable, folder string) string {
	if l.Vars.Get(variable) == "" && l.userHome == "" {
		return ""
	}
	return l.resolve(l.Dir, cmp.Or(l.Vars.Get(variable), "~/"+folder))
}

// resolve expands ~ too, since no shell does that in a file or a crontab's variables.
func (l *settingLoader) resolve(base, path string) string {
	if l.userHome != "" && (path == "~" || strings.HasPrefix(path, "~/")) {
		path = l.userHome + path[1:]
	}
	return Resolve(base, path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
