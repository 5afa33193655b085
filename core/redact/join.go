package redact

// Join returns a Redactor that knows every value that one of redactors knows.
func Join(redactors ...*Redactor) *Redactor {
	joined := New(nil)
	for _, r := range redactors {
		for _, rules := range r.rules {
			for _, rule := range rules {
				if rule.shape == nil {
					joined.add(rule)
				}
			}
		}
	}
	return joined
}
