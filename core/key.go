package core

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// KeyVariable names the API key wherever it is kept.
const KeyVariable = "DEEPSEEK_API_KEY"

// Key is an API key and where it was found. Printing one shows only the place.
type Key struct {
	Value  string `json:"-"`
	Source string `json:"source"` // KeyVariable, or the path of a file
}

func (k Key) String() string { return "the key from " + k.Source }

// keyPlace is a file that may hold the key.
type keyPlace struct {
	dir, name string
	read      func(path string) (string, error)
}

func (p keyPlace) path() string { return filepath.Join(p.dir, p.name) }

func keyPlaces(dir, dshHome string) []keyPlace {
	places := []keyPlace{{dshHome, ".credentials.yaml", keyInCredentials}, {dir, ".env", keyInDotenv}, {dshHome, ".env", keyInDotenv}}
	return slices.DeleteFunc(places, func(place keyPlace) bool { return place.dir == "" })
}

// KeyFiles lists the files of dsh's home in which FindKey looks.
func KeyFiles(dshHome string) (paths []string) {
	for _, place := range keyPlaces("", dshHome) {
		paths = append(paths, place.path())
	}
	return paths
}

// FindKey looks where dsh does: in the environment, dsh's credential file, dir's
// .env, and the .env of dsh's home. With none the error's code is NoAPIKey.
func FindKey(vars Vars, dir, dshHome string) (Key, error) {
	if value := strings.TrimSpace(vars.Get(KeyVariable)); value != "" {
		return usableKey(value, KeyVariable)
	}
	for _, place := range keyPlaces(dir, dshHome) {
		path := place.path()
		value, err := place.read(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			// Going on to the next place could bill another account.
			return Key{}, Errorf(BadConfig, "cannot look for the API key in %s: %w", path, err).WithHint("mend that file, or set %s", KeyVariable)
		}
		if value = strings.TrimSpace(value); value != "" {
			return usableKey(value, path)
		}
	}
	return Key{}, Errorf(NoAPIKey, "no API key was found").WithHint("set %s in the environment or in .env", KeyVariable)
}

func usableKey(value, source string) (Key, error) {
	if strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Key{}, Errorf(Auth, "the API key in %s holds a space or a character that no key has", source).WithHint("copy the key again")
	}
	return Key{Value: value, Source: source}, nil
}

func keyInDotenv(path string) (string, error) {
	vars, err := ReadDotenv(path)
	return vars.Get(KeyVariable), err
}

// keyInCredentials reads dsh's file, which has its names under refs or, in early versions, at the top.
func keyInCredentials(path string) (string, error) {
	text, err := readSmallFile(path)
	if err != nil {
		return "", err
	}
	var file struct {
		Key  string `yaml:"DEEPSEEK_API_KEY"`
		Refs struct {
			Key string `yaml:"DEEPSEEK_API_KEY"`
		} `yaml:"refs"`
	}
	if yaml.Unmarshal([]byte(text), &file) != nil {
		return "", errors.New("it is not a YAML map of names to values") // the parser's message can quote a secret
	}
	if file.Refs.Key != "" {
		return file.Refs.Key, nil
	}
	return file.Key, nil
}
