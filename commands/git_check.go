package commands

import (
	"github.com/fatih/color"

	"dshkit/core"
	"dshkit/core/redact"
	"dshkit/git/policy"
)

func gitCheckCommand() *command {
	return &command{
		name:     "check",
		operands: "COMMAND | -- WORD...",
		summary:  "Say how risky a git command is, without running it",
		description: `Classes a command as safe, normal, high or reject from its text alone. It needs neither
			a repository nor git. A repository's state can raise the class when the command is proposed.

			Exit status 3 means reject.`,
		examples: []string{
			`dshkit git check "git push --force-with-lease"`,
			`dshkit git check --jq .risk -- git clean -fdn`,
		},
		run: checkGitCommand,
	}
}

type gitCheckReport policy.Verdict

func checkGitCommand(in *invocation) (report, error) {
	var line string
	switch {
	case len(in.operands) == 1 && in.rest == nil:
		line = in.operands[0]
	case len(in.operands) == 0 && len(in.rest) == 1:
		line = in.rest[0] // a script that guards its operand with --
	case len(in.operands) == 0 && len(in.rest) > 1:
		line = policy.Quote(in.rest)
	default:
		return nil, in.command.usageError("give one git command, in quotes or as the words after --")
	}
	verdict := policy.Check(line)
	if verdict.Risk != policy.Reject {
		return gitCheckReport(verdict), nil
	}
	secrets := redact.New(in.env.Vars) // a reason can repeat an unknown word
	for i, reason := range verdict.Reasons {
		verdict.Reasons[i] = secrets.Text(reason)
	}
	return gitCheckReport(verdict), core.Errorf(core.Rejected, "the policy rejects this command").WithHint("change it as the reasons say")
}

func (r gitCheckReport) writeText(out *stream) {
	style := [...]color.Attribute{policy.Safe: color.FgGreen, policy.Normal: color.FgCyan, policy.High: color.FgYellow, policy.Reject: color.FgRed}
	out.printf("%s\n", paint(r.Risk.String(), style[r.Risk], color.Bold))
	for _, reason := range r.Reasons {
		out.printf("  %s\n", reason)
	}
}
