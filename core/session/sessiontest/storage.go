// Package sessiontest checks a session log against the rules of dsh's v4 format.
// It shares no code with the reader and the writer, so that it can judge them.
package sessiontest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"
	"github.com/tidwall/gjson"
)

// Check returns the first rule that the log at path breaks. The log must be at
// rest: a torn frame, an open turn and an unanswered call are faults.
func Check(path string) error {
	rows, err := Rows(path)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := cmp.Or(checkHeader(rows[0]), checkPlace(path, rows[0]), checkEvents(rows[0], rows[1:])); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Rows returns the header and the events of a compressed log whose framing is right.
func Rows(path string) ([]gjson.Result, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()

	var rows []gjson.Result
	for frame := 1; frame == 1 || len(data) > 0; frame++ {
		size := frameSize(data)
		text, err := decoder.DecodeAll(data[:size], nil)
		switch {
		case size == 0 || err != nil:
			return nil, errors.Join(fmt.Errorf("frame %d is not whole, with a good checksum", frame), err)
		case !bytes.HasSuffix(text, []byte("\n")) || !utf8.Valid(text):
			return nil, fmt.Errorf("frame %d is not whole lines of UTF-8", frame)
		case frame == 1 && bytes.Count(text, []byte("\n")) != 1:
			return nil, errors.New("the header is not alone in frame 1")
		}
		for line := range bytes.Lines(text) {
			if !jsontext.Value(line).IsValid() {
				return nil, fmt.Errorf("line %d is not JSON", len(rows)+1)
			}
			rows = append(rows, gjson.ParseBytes(line))
		}
		data = data[size:]
	}
	return rows, nil
}

// frameSize is 0 unless data begins with a whole frame that has a checksum.
func frameSize(data []byte) int {
	var header zstd.Header
	if header.Decode(data) != nil || !header.HasCheckSum {
		return 0
	}
	for at := header.HeaderSize; at+3 <= len(data); {
		block := int(data[at]) | int(data[at+1])<<8 | int(data[at+2])<<16
		if at += 3 + block>>3; block&6 == 2 { // a run of one byte
			at += 1 - block>>3
		}
		if block&1 == 1 && at+4 <= len(data) {
			return at + 4
		}
	}
	return 0
}

func checkHeader(header gjson.Result) error {
	return cmp.Or(
		onlyKeys(header, "type", "version", "id", "createdAt", "cwd", "isSeeded", "delegationDepth", "parentSession", "origin"),
		need((header.Get("origin").Str == "subagent") == (header.Get("delegationDepth").Num > 0 && header.Get("parentSession").Str != ""),
			"a subagent, and only that, has an origin, a parent and a depth"),
		need(header.Get("type").Str == "session" && header.Get("version").Raw == "4", "the header is not that of a v4 session"),
		need(header.Get("id").Str != "" && filepath.IsAbs(header.Get("cwd").Str), "the header needs an id and an absolute cwd"),
		need(isCount(header.Get("createdAt")) && isCount(header.Get("delegationDepth")) && header.Get("isSeeded").IsBool(),
			"the header needs createdAt, delegationDepth and isSeeded"),
	)
}

func checkPlace(path string, header gjson.Result) error {
	project := regexp.MustCompile(`[/\\:]+`).ReplaceAllString(header.Get("cwd").Str, "-")
	project = cmp.Or(strings.TrimLeft(escape(project), "-"), "root")
	want := filepath.Join("sessions", "--"+project[:min(len(project), 251)]+"--", escape(header.Get("id").Str), "session.v4.jsonl.zstd")
	if !strings.HasSuffix(path, want) {
		return fmt.Errorf("the header belongs at %s", want)
	}
	folder := filepath.Dir(path)
	for _, name := range []string{path, filepath.Join(folder, "session.lock"), folder, filepath.Dir(folder)} {
		info, err := os.Stat(name)
		if err != nil {
			return err
		}
		if runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			return fmt.Errorf("%s is not private: %v", name, info.Mode())
		}
	}
	return nil
}

func escape(text string) string {
	return regexp.MustCompile(`[^A-Za-z0-9._-]`).ReplaceAllStringFunc(text, func(char string) (escaped string) {
		for _, unit := range utf16.Encode([]rune(char)) {
			escaped += fmt.Sprintf("~%04X", unit)
		}
		return escaped
	})
}

func need(holds bool, rule string) error {
	if holds {
		return nil
	}
	return errors.New(rule)
}

func isCount(value gjson.Result) bool {
	return value.Raw != "" && strings.Trim(value.Raw, "0123456789") == "" && value.Num < 1<<53
}

func onlyKeys(object gjson.Result, allowed ...string) error {
	for key := range object.Map() {
		if !slices.Contains(allowed, key) {
			return fmt.Errorf("key %q is not allowed", key)
		}
	}
	return nil
}
