package patch

import (
	"cmp"
	"fmt"
)

// Tree is the rows that a series of patches leaves. The zero value is empty.
type Tree struct {
	root node
	byID map[string]*node
}

type node struct {
	Row
	rows []*node
}

// Skipped is an entry that dsh passes over with a warning.
type Skipped struct {
	Entry
	Reason string
}

// Unsure reports whether the verdict could differ with more rows known.
func (s Skipped) Unsure() bool { return s.ID != "" }

// Collision is two sibling rows with one id.
type Collision struct{ First, Second Row }

// Apply lays p over the tree, and leaves p as it was.
func (t *Tree) Apply(p *Patch) (skipped []Skipped) {
	for _, entry := range p.Entries {
		skip := func(format string, args ...any) {
			skipped = append(skipped, Skipped{entry, fmt.Sprintf(format, args...)})
		}
		switch target := t.byID[entry.ID]; {
		case entry.ID == "" && entry.Inserts:
			t.add(&t.root, entry.Insert)
		case entry.ID == "":
			skip("it has neither id nor insert")
		case target == nil:
			skip("no row has the id %q", entry.ID)
		case entry.Inserts && target.Group != True:
			skip("the row %q is not a group", entry.ID)
		case entry.Inserts:
			t.add(target, entry.Insert)
		case entry.Name != "" && entry.Name != target.Name:
			skip("the row %q is named %s, not %s", entry.ID, target.Name, entry.Name)
		default:
			target.change(entry.Row)
		}
	}
	return skipped
}

func (t *Tree) add(parent *node, rows []Row) {
	if t.byID == nil {
		t.byID = map[string]*node{}
	}
	for _, added := range nodesOf(rows) {
		parent.rows = append(parent.rows, added)
		added.walk(func(n *node) { t.byID[n.ID] = n })
	}
}

func nodesOf(rows []Row) (nodes []*node) {
	for _, row := range rows {
		nodes = append(nodes, &node{row, nodesOf(row.children())})
	}
	return nodes
}

func (n *node) change(to Row) {
	n.Disabled, n.Group = cmp.Or(to.Disabled, n.Disabled), cmp.Or(to.Group, n.Group)
	if to.Config != nil {
		n.Config = to.Config
		n.rows = nodesOf(n.children()) // as in dsh, later entries cannot address these
	}
}

// Active lists the rows that are not switched off, each group before its members.
func (t *Tree) Active() []Row { return t.root.active() }

func (n *node) active() (rows []Row) {
	for _, child := range n.rows {
		if child.Disabled != True {
			rows = append(append(rows, child.Row), child.active()...)
		}
	}
	return rows
}

// Collisions lists the ids that siblings share. Disabled rows count.
func (t *Tree) Collisions() (found []Collision) {
	t.root.walk(func(parent *node) {
		seen := map[string]*node{}
		for _, n := range parent.rows {
			if first := seen[n.ID]; first != nil {
				found = append(found, Collision{first.Row, n.Row})
			} else if n.ID != "" {
				seen[n.ID] = n
			}
		}
	})
	return found
}

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, child := range n.rows {
		child.walk(visit)
	}
}
