package tools

import "context"

// Names lists the built-in tools.
func Names() []string {
	specs, _ := New(Config{Images: true}).Specs(context.Background()) // the list is fixed, and cannot fail
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = spec.Name
	}
	return names
}
