package patch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"dshkit/core"
)

// Limits of one patch, far above any real one.
const (
	maxValues = 200_000 // with aliases expanded
	maxDepth  = 100
)

// The two ways to write an expression.
const (
	jsTag = "!!js"
	jsKey = "__jsExpr"
)

// SyntaxError says why dsh would not take a file.
type SyntaxError struct {
	Line        int // 0 when unknown
	Reason, Fix string
}

func (e *SyntaxError) Error() string { return e.Reason }

func faultAt(n *yaml.Node, format string, args ...any) *SyntaxError {
	return &SyntaxError{n.Line, fmt.Sprintf(format, args...), "correct the YAML: a patch is one list of mappings"}
}

// decode gives the file's list, with aliases replaced by what they name.
func decode(data []byte) (*yaml.Node, error) {
	data = bytes.ToValidUTF8(data, []byte("\ufffd")) // as dsh reads it, whatever its encoding
	var document, rest yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, &SyntaxError{Reason: "it is empty", Fix: "write [] for a patch that changes nothing"}
	} else if err != nil {
		return nil, explain(err, data)
	}
	list := document.Content[0]
	if err := decoder.Decode(&rest); err == nil {
		return nil, &SyntaxError{rest.Line, "it holds more than one document", "remove the --- between the entries"}
	} else if !errors.Is(err, io.EOF) {
		if list.Kind == yaml.SequenceNode && len(list.Content) == 0 {
			return nil, &SyntaxError{list.Line, "entries follow the empty list []", "delete the line with []"}
		}
		return nil, explain(err, data)
	}
	if list.Kind != yaml.SequenceNode {
		return nil, faultAt(list, "it is not a list")
	}
	budget := maxValues
	return list, expand(list, 0, &budget)
}

// explain gives the fix for the usual faults.
func explain(err error, data []byte) *SyntaxError {
	fault := &SyntaxError{Fix: "correct the YAML there"}
	fault.Line, fault.Reason = core.YAMLFault(string(data), err)
	if bytes.IndexByte(data, 0) >= 0 {
		fault.Fix = "save it as UTF-8"
	}
	if lines := strings.Split(string(data), "\n"); fault.Line <= len(lines) {
		if _, name, found := strings.Cut(lines[fault.Line-1], ": @"); found {
			name = "@" + strings.TrimRight(strings.Fields(name + " }")[0], ",}")
			fault.Reason, fault.Fix = "a value without quotes cannot start with @", "put it in quotes: '"+name+"'"
		}
	}
	return fault
}

// expand resolves aliases in place, and refuses what js-yaml refuses but yaml.v3 lets through.
func expand(n *yaml.Node, depth int, budget *int) error {
	if *budget--; *budget < 0 || depth > maxDepth {
		return &SyntaxError{n.Line, fmt.Sprintf("it expands past %d values or %d levels", maxValues, maxDepth), "use fewer aliases"}
	}
	if n.Style&yaml.TaggedStyle != 0 && !tagFits(n) {
		return faultAt(n, "the tag %s is not allowed here", n.Tag)
	}
	keys := map[string]bool{}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			child = child.Alias
			n.Content[i] = child
		}
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			if keys[child.Value] {
				return faultAt(child, "the key %q appears twice", child.Value)
			}
			keys[child.Value] = true
		}
		if err := expand(child, depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

func tagFits(n *yaml.Node) bool {
	if n.Kind == yaml.ScalarNode {
		return slices.Contains([]string{jsTag, "!!str", "!!int", "!!float", "!!bool", "!!null"}, n.Tag)
	}
	return n.Kind == yaml.MappingNode && n.Tag == "!!map" || n.Kind == yaml.SequenceNode && n.Tag == "!!seq"
}

func notMapping(n *yaml.Node) bool { return n.Kind != yaml.MappingNode }

func member(n *yaml.Node, key string) *yaml.Node {
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return n.Content[i+1]
		}
	}
	return nil
}

func text(n *yaml.Node) string {
	if n == nil || n.Tag == "!!null" {
		return ""
	}
	return n.Value
}

func switchOf(n *yaml.Node) Switch {
	switch {
	case n == nil:
		return Unset
	case n.Tag == jsTag || member(n, jsKey) != nil:
		return Computed
	case n.Kind != yaml.ScalarNode:
		return True
	case text(n) == "", n.Tag == "!!bool" && strings.EqualFold(n.Value, "false"):
		return False
	}
	if number, err := strconv.ParseFloat(n.Value, 64); err == nil && number == 0 && n.Tag != "!!str" {
		return False
	}
	return True
}
