package core

import (
	"errors"
	"io/fs"
)

// MaxSettingsFile bounds files of settings: our own, .env, credentials, and the manifests and patches of plugins.
const MaxSettingsFile = 4 << 20

// readSmallFile takes a pipe or a folder for absent: .env is often a Python environment.
func readSmallFile(path string) (string, error) {
	data, err := ReadFoundAt(path, MaxSettingsFile)
	if errors.Is(err, ErrNotRegular) {
		err = fs.ErrNotExist
	}
	return DecodeText(data), err
}

func readSmallInput(path string) (string, error) {
	data, err := ReadNamed(path, MaxSettingsFile)
	return DecodeText(data), err
}
