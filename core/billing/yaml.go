package billing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"dshkit/core"
)

// fitsIn counts the values of node against room, an alias as all that it stands for.
func fitsIn(room *int, node *yaml.Node) bool {
	*room--
	return *room >= 0 && !slices.ContainsFunc(cmp.Or(node.Alias, node).Content, func(part *yaml.Node) bool { return !fitsIn(room, part) })
}

// fields holds a reader for each key that a mapping may have.
type fields map[string]func(*yaml.Node) error

func readFields(node *yaml.Node, known fields) error {
	return eachPair(node, func(key, value *yaml.Node) error {
		read, ok := known[key.Value]
		if !ok {
			names := slices.Sorted(maps.Keys(known))
			if meant := core.Suggest(key.Value, names); meant != "" {
				return faultAt(key, "unknown key %q; did you mean %s?", key.Value, meant)
			}
			return faultAt(key, "unknown key %q; the keys here are %s", key.Value, strings.Join(names, ", "))
		}
		return read(value)
	})
}

func eachPair(node *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if node.Kind != yaml.MappingNode && node.Tag != "!!null" {
		return faultAt(node, "expected keys with values")
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		if seen[key.Value] {
			return faultAt(key, "%q is given twice", key.Value)
		}
		seen[key.Value] = true
		if err := visit(key, cmp.Or(value.Alias, value)); err != nil {
			return err
		}
	}
	return nil
}

func listOf[T any](read func(*yaml.Node) (T, error)) func(*yaml.Node) ([]T, error) {
	return func(node *yaml.Node) (items []T, err error) {
		if node.Kind != yaml.SequenceNode {
			return nil, faultAt(node, "expected a list")
		}
		items = make([]T, len(node.Content))
		for i, item := range node.Content {
			if items[i], err = read(cmp.Or(item.Alias, item)); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
}

func into[T any](target *T, read func(*yaml.Node) (T, error)) func(*yaml.Node) error {
	return func(node *yaml.Node) (err error) {
		*target, err = read(node)
		return err
	}
}

func faultAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...))
}
