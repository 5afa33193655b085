package proposal

import (
	"cmp"
	"context"
	"strings"
	"time"

	"dshkit/core"
	"dshkit/core/change"
	"dshkit/core/gitexec"
	"dshkit/git/policy"
	"dshkit/git/rewind"
)

const (
	maxSteps       = 20
	maxIntent      = 500
	maxExplanation = 4000
	maxOutput      = 20_000
	maxReadOutput  = 1 << 20 // from each end; so much more than is kept that no secret is cut in two
)

// Manager proposes and executes in one checkout.
type Manager struct {
	Repo  *gitexec.Repo
	Store Store
	Keep  change.Retention // of what is saved for undo
	Now   func() time.Time

	Outputs []string // files that the caller is writing, such as its stdout
}

// Propose checks a draft against the policy and the repository, and stores it.
// A rejected one is returned with its error, and has no id.
func (m Manager) Propose(ctx context.Context, draft Draft) (*Proposal, error) {
	p, verdicts, err := vet(m.Repo, draft)
	if p != nil {
		p.CreatedAt = m.Now()
	}
	if err == nil {
		err = m.raise(ctx, p, verdicts)
	}
	if err != nil {
		return p, err
	}
	p.outputs = m.Outputs
	if p.premises, p.Hooks, err = readPremises(ctx, m.Repo, verdicts, p.outputs); err != nil {
		return nil, err
	}
	if p.Risk == policy.High {
		if p.Unsaved, err = rewind.Unsaved(ctx, m.Repo, verdicts); err != nil {
			return nil, err
		}
	}
	p.ID = newID()
	if err := m.Store.save(p); err != nil {
		return nil, err
	}
	m.Store.prune(p.CreatedAt)
	return p, nil
}

// vet judges a draft from its text alone.
func vet(repo *gitexec.Repo, draft Draft) (*Proposal, []policy.Verdict, error) {
	if count := len(draft.Steps); count == 0 || count > maxSteps {
		return nil, nil, core.Errorf(core.Usage, "a proposal has 1 to %d steps, not %d", maxSteps, count).WithHint("give each command as a step")
	}
	p := &Proposal{
		State: Pending, Root: repo.Root,
		Intent: shorten(repo.Redact(draft.Intent), maxIntent), Explanation: shorten(repo.Redact(draft.Explanation), maxExplanation),
	}
	var verdicts []policy.Verdict
	var refusal error
	for i, line := range draft.Steps {
		verdict := judge(repo, line)
		step := Step{Command: verdict.Line(), Risk: verdict.Risk, Reasons: verdict.Reasons}
		if verdict.Risk == policy.Reject {
			p.State, step.Command = Rejected, shorten(repo.Redact(line), maxIntent)
			refusal = cmp.Or(refusal, rejection(i, verdict))
		}
		p.Steps, p.Risk, verdicts = append(p.Steps, step), max(p.Risk, step.Risk), append(verdicts, verdict)
	}
	return p, verdicts, refusal
}

// judge adds to the policy what it cannot know: the secrets of this environment.
func judge(repo *gitexec.Repo, line string) policy.Verdict {
	verdict := policy.Check(line)
	if verdict.Risk != policy.Reject {
		verdict = policy.Check(verdict.Line()) // the form that is stored, and checked again before it runs
	}
	if verdict.Risk == policy.Reject {
		for i, reason := range verdict.Reasons {
			verdict.Reasons[i] = repo.Redact(reason)
		}
	} else if words := strings.Join(verdict.Args, " "); repo.Redact(words) != words {
		return policy.Verdict{Risk: policy.Reject, Reasons: []string{"it holds a secret"}}
	}
	return verdict
}

func rejection(step int, verdict policy.Verdict) error {
	return core.Errorf(core.Rejected, "step %d is rejected: %s", step+1, strings.Join(verdict.Reasons, "; ")).
		WithHint("a step is one plain git command; `dshkit git check` judges one")
}

// raise adds the risk that the repository's present state brings.
func (m Manager) raise(ctx context.Context, p *Proposal, verdicts []policy.Verdict) (err error) {
	for i := range verdicts {
		if verdicts[i], err = policy.Raise(ctx, m.Repo, verdicts[i]); err != nil {
			return err
		}
		p.note(i, verdicts[i])
		if verdicts[i].Risk == policy.Reject {
			p.State = Rejected
			return rejection(i, verdicts[i])
		}
	}
	return nil
}

// note takes in a new verdict on a step. No risk ever goes down.
func (p *Proposal) note(i int, verdict policy.Verdict) {
	if step := &p.Steps[i]; verdict.Risk >= step.Risk {
		step.Risk, step.Reasons, p.Risk = verdict.Risk, verdict.Reasons, max(p.Risk, verdict.Risk)
	}
}

// shorten keeps both ends of a text, since git and its hooks give their reason last.
func shorten(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit/2] + "\n[cut short]\n" + text[len(text)-limit/2:]
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
