package core

import "slices"

// Permission says what an agent's tools may write.
type Permission string

// The permission modes, narrowest first.
const (
	ReadOnly       Permission = "read-only"
	WorkspaceWrite Permission = "workspace-write"
	FullAccess     Permission = "danger-full-access"
)

// Permissions lists the modes, narrowest first.
func Permissions() []Permission { return []Permission{ReadOnly, WorkspaceWrite, FullAccess} }

// Narrower returns whichever of p and other allows less.
func (p Permission) Narrower(other Permission) Permission {
	if slices.Index(Permissions(), other) < slices.Index(Permissions(), p) {
		return other
	}
	return p
}
