// Package patch reads dsh's patch files as dsh reads them, and layers them into the rows that it would load.
// Start at Parse, then Tree.
package patch

import (
	"iter"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"dshkit/core"
)

// Patch is one file.
type Patch struct {
	Owner       string // the bundle that it belongs to; empty for a user's own
	File        string
	Entries     []Entry
	Expressions []Setting // the JavaScript that dsh would evaluate
	Misspelt    []Setting // keys of rows that dsh ignores, with the key that was likely meant as the value
}

// Entry inserts rows, or changes the row that has its ID.
type Entry struct {
	Row
	Inserts bool
	Insert  []Row
}

// Row is one plugin instance, or a group of them.
type Row struct {
	ID, Name string
	Patch    *Patch // where it is written
	Line     int
	Disabled Switch
	Group    Switch
	Config   *Config // nil when not given
}

// Config is a row's settings, or a group's rows.
type Config struct {
	Settings []Setting
	Rows     []Row
}

// Setting is a scalar and the nearest key above it.
type Setting struct {
	Key, Value string
	Line       int
}

// Switch is a value as JavaScript would test it.
type Switch int

// The states of a Switch.
const (
	Unset Switch = iota
	False
	True
	Computed // by an expression, at boot
)

// Parse reads a patch. Its error is a *SyntaxError.
func Parse(owner, file string, data []byte) (*Patch, error) {
	list, err := decode(data)
	if err != nil {
		return nil, err
	}
	p := &Patch{Owner: owner, File: file}
	for _, item := range list.Content {
		if item.Kind != yaml.MappingNode {
			return nil, faultAt(item, "an entry is not a mapping")
		}
		entry := Entry{Row: p.row(item)}
		if insert := member(item, "insert"); switchOf(insert) >= True {
			if insert.Kind != yaml.SequenceNode || slices.ContainsFunc(insert.Content, notMapping) {
				return nil, faultAt(insert, "insert is not a list of rows")
			}
			entry.Inserts, entry.Insert = true, p.rows(insert)
		}
		p.Entries = append(p.Entries, entry)
	}
	for key, value := range leaves("", list) {
		if value.Tag == jsTag || key == jsKey {
			p.Expressions = append(p.Expressions, Setting{key, value.Value, value.Line})
		}
	}
	return p, nil
}

// Inserted lists the rows that p inserts, with those inside groups.
func (p *Patch) Inserted() (rows []Row) {
	for _, entry := range p.Entries {
		rows = append(rows, flatten(entry.Insert)...)
	}
	return rows
}

func flatten(rows []Row) (all []Row) {
	for _, row := range rows {
		all = append(append(all, row), flatten(row.children())...)
	}
	return all
}

// Package is the package that the row names. It is empty for a path, a URL and a built-in such as cordis:group.
func (r Row) Package() string {
	first, rest, _ := strings.Cut(r.Name, "/")
	if strings.HasPrefix(first, ".") || strings.Contains(first, ":") {
		return ""
	}
	if second, _, _ := strings.Cut(rest, "/"); strings.HasPrefix(first, "@") {
		return first + "/" + second
	}
	return first
}

func (r Row) children() []Row {
	if r.Group != True || r.Config == nil {
		return nil
	}
	return r.Config.Rows
}

func (p *Patch) rows(list *yaml.Node) (rows []Row) {
	for _, item := range list.Content {
		if !notMapping(item) {
			rows = append(rows, p.row(item))
		}
	}
	return rows
}

func (p *Patch) row(n *yaml.Node) Row {
	row := Row{
		ID: text(member(n, "id")), Name: text(member(n, "name")), Patch: p, Line: n.Line,
		Disabled: switchOf(member(n, "disabled")), Group: switchOf(member(n, "group")),
	}
	p.noteMisspelt(n)
	if config := member(n, "config"); config != nil {
		row.Config = &Config{}
		for key, value := range leaves("config", config) {
			row.Config.Settings = append(row.Config.Settings, Setting{key, value.Value, value.Line})
		}
		if config.Kind == yaml.SequenceNode {
			noted := p.Misspelt
			if row.Config.Rows = p.rows(config); row.Group != True { // the list may be a plugin's own settings
				p.Misspelt = noted
			}
		}
	}
	return row
}

func (p *Patch) noteMisspelt(row *yaml.Node) {
	known := []string{"id", "name", "config", "disabled", "group", "insert", "inject", "intercept", "isolate"}
	for i := 0; i < len(row.Content); i += 2 {
		if key := row.Content[i]; !slices.Contains(known, key.Value) {
			if meant := core.Suggest(key.Value, known); meant != "" && member(row, meant) == nil {
				p.Misspelt = append(p.Misspelt, Setting{key.Value, meant, key.Line})
			}
		}
	}
}

// leaves yields each scalar under n with its nearest key.
func leaves(key string, n *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) { eachLeaf(key, n, yield) }
}

func eachLeaf(key string, n *yaml.Node, yield func(string, *yaml.Node) bool) bool {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			key = child.Value
		} else if !eachLeaf(key, child, yield) {
			return false
		}
	}
	return n.Kind != yaml.ScalarNode || yield(key, n)
}
