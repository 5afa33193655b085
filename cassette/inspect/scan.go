package inspect

import (
	"fmt"
	"strconv"
	"strings"

	"dshkit/cassette"
	"dshkit/core"
)

// Finding is something wrong with a cassette. It never holds a secret.
type Finding struct {
	Path    string      `json:"path"`
	Line    *int        `json:"line"` // nil if it concerns the whole file
	Kind    FindingKind `json:"kind"`
	Message string      `json:"message"`
}

// FindingKind says what is wrong.
type FindingKind string

// The kinds of finding. A path is only a warning.
const (
	Secret FindingKind = "secret"
	Damage FindingKind = "damage"
	Path   FindingKind = "path"
)

// Scan checks the cassette at path for damage, and for the secrets and folders that scanner knows.
func Scan(path string, scanner *cassette.LeakScanner) (found []Finding) {
	leaks, redactor, unread := scanner.Leaks(path)
	for _, leak := range leaks {
		finding := Finding{Path: path, Line: &leak.Line, Kind: Path, Message: "a folder of this machine, where " + leak.Name + " should be"}
		if leak.Secret {
			finding.Kind, finding.Message = Secret, leak.Name
		}
		if leak.Encoded {
			finding.Message += ", in base64"
		}
		found = append(found, finding)
	}
	_, err := new(Contents).load(path)
	if err == nil {
		err = unread
	}
	if err != nil {
		damage := damageOf(path, err)
		damage.Message = redactor.Text(damage.Message) // it may quote the line
		found = append(found, damage)
	}
	return found
}

func damageOf(path string, err error) Finding {
	damage := Finding{Path: path, Kind: Damage, Message: strings.TrimPrefix(err.Error(), path+" ")}
	if rest, located := strings.CutPrefix(err.Error(), path+":"); located {
		number, message, _ := strings.Cut(rest, ": ")
		if line, err := strconv.Atoi(number); err == nil {
			damage.Line, damage.Message = &line, message
		}
	}
	return damage
}

// Where names the file, and the line if there is one.
func (f Finding) Where() string {
	if f.Line == nil {
		return f.Path
	}
	return fmt.Sprintf("%s:%d", f.Path, *f.Line)
}

// Verdict is the error that findings come to, or nil if they are only warnings.
func Verdict(findings []Finding) error {
	first := map[FindingKind]string{}
	for _, finding := range findings {
		if first[finding.Kind] == "" {
			first[finding.Kind] = finding.Where()
		}
	}
	switch {
	case first[Secret] != "":
		return core.Errorf(core.UnsafeCassette, "there is a secret at %s", first[Secret]).
			WithHint("replace it by [REDACTED:name] or record again; if it was ever pushed, revoke it")
	case first[Damage] != "":
		return core.Errorf(core.UnsafeCassette, "there is damage at %s", first[Damage]).WithHint("restore it from version control, or record it again")
	}
	return nil
}
