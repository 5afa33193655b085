package render

import (
	"slices"
	"strings"

	"dshkit/core/change"
)

// A node is a folder, or else the file at an index of a change's list.
type node struct {
	name     string
	index    int
	children []node
}

// treeOf puts folders first, and joins each folder that holds just a folder with it.
func treeOf(files []change.FileDetail) []node {
	leaves := make([]node, len(files))
	for i, file := range files {
		leaves[i] = node{name: file.Path, index: i}
	}
	slices.SortStableFunc(leaves, func(a, b node) int { return strings.Compare(a.name, b.name) })
	return nest(leaves)
}

func nest(leaves []node) []node {
	var folders, files []node
	for len(leaves) > 0 {
		prefix := leaves[0].name[:strings.IndexByte(leaves[0].name, '/')+1]
		if prefix == "" {
			files, leaves = append(files, leaves[0]), leaves[1:]
			continue
		}
		n := 0
		for ; n < len(leaves) && strings.HasPrefix(leaves[n].name, prefix); n++ {
			leaves[n].name = leaves[n].name[len(prefix):]
		}
		folder := node{name: prefix, children: nest(leaves[:n])}
		if only := folder.children[0]; len(folder.children) == 1 && only.children != nil {
			folder = node{name: prefix + only.name, children: only.children}
		}
		folders, leaves = append(folders, folder), leaves[n:]
	}
	return append(folders, files...)
}

// inOrder lists the indexes of a tree's files from top to bottom.
func inOrder(tree []node) []int {
	var indexes []int
	for _, n := range tree {
		if n.children == nil {
			indexes = append(indexes, n.index)
		}
		indexes = append(indexes, inOrder(n.children)...)
	}
	return indexes
}
