package llm

// PromptRoom is how many tokens a request to model can hold beside its reply, or 0 if that is not known.
func PromptRoom(model string) int {
	const hostedWindow = 1 << 20
	if !isHosted(model) {
		return 0
	}
	return hostedWindow - hostedOutputCap
}
