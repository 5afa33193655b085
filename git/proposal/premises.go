package proposal

// premises are digests of what a proposal's steps depend on, by a name for people.
type premises map[string]string
