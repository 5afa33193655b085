package core

import (
	"regexp"
	"strings"
	"sync"
)

// dotenvEntry captures a name and its single-quoted, double-quoted or bare value.
// A quote counts only if it closes at the end of a line, so a stray one spoils its own line alone.
var dotenvEntry = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:'([^']*)'|"((?:\\.|[^"\\])*)"|([^#\s].*?)?)[ \t]*(?:[ \t]#.*)?$`)
})

// ReadDotenv returns the variables of a .env file. Lines that are not
// assignments are passed over, and $ is an ordinary character.
func ReadDotenv(path string) (Vars, error) {
	text, err := readSmallFile(path)
	if err != nil {
		return nil, err
	}
	unescape := strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`)
	var vars Vars
	for _, entry := range dotenvEntry().FindAllStringSubmatch(text, -1) {
		vars = append(vars, entry[1]+"="+entry[2]+unescape.Replace(entry[3])+entry[4])
	}
	return vars, nil
}
