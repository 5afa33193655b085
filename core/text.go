package core

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DecodeText turns a file as an editor saved it into UTF-8 with LF line ends
// and no byte order mark.
func DecodeText(data []byte) string {
	// Both decoders replace bad input and never fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}
