package llm

// What is known of the models that DeepSeek's service offers.
const (
	hostedWindow = 1 << 20
	// hostedOutputCap leaves room for long reasoning and a large file in one reply,
	// and seven eighths of the window for the prompt.
	hostedOutputCap = 128 << 10
)

func isHosted(model string) bool {
	switch model {
	case "deepseek-flash", "deepseek-v4-pro", "deepseek-v4-flash", "deepseek-v4-flash-vision-exp":
		return true
	default:
		return false
	}
}

// PromptRoom is how many tokens a request to model can hold beside its reply, or 0 if that is not known.
func PromptRoom(model string) int {
	if !isHosted(model) {
		return 0
	}
	return hostedWindow - hostedOutputCap
}

// SeesImages reports whether model is known to take images. Of another server's models nothing is known.
func SeesImages(model string) bool { return isHosted(model) && !IsTextOnly(model) }

// IsTextOnly reports whether model is known to refuse images.
func IsTextOnly(model string) bool { return model == "deepseek-v4-pro" }
