package core

import (
	"path/filepath"
	"strings"
	"time"
)

// Zone is the time zone that TZ gives by name or as a POSIX rule. It is nil if TZ leaves that to the system.
// Left to itself, Go would take a rule or a misspelt name for UTC.
func (v Vars) Zone() (*time.Location, error) {
	name := strings.TrimPrefix(v.Get("TZ"), ":")
	if name == "" || filepath.IsAbs(name) {
		return nil, nil
	}
	if zone, err := time.LoadLocation(name); err == nil {
		return zone, nil
	}
	if zone := ruleZone(name); zone != nil {
		return zone, nil
	}
	return nil, Errorf(Usage, "TZ is %q, which names no time zone", name).WithHint("set it to a name such as Asia/Shanghai, or a rule such as CST-8")
}

// ruleZone has package time read a POSIX rule, which it does only at the end of a zone file (RFC 8536).
// The file's one other entry has no name, and shows through if the rule is not understood.
func ruleZone(rule string) *time.Location {
	const oneTypeOneChar = "\x00\x00\x00\x01\x00\x00\x00\x01"
	block := "TZif2" + strings.Repeat("\x00", 15+16) + oneTypeOneChar + strings.Repeat("\x00", 6+1)
	zone, err := time.LoadLocationFromTZData(rule, []byte(block+block+"\n"+rule+"\n"))
	if err != nil {
		return nil
	}
	if name, _ := time.Unix(0, 0).In(zone).Zone(); name == "" || strings.Contains(name, "/") {
		return nil
	}
	return zone
}
