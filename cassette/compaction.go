package cassette

import "dshkit/core/agent"

// Compacted implements agent.CompactionRecorder.
func (r *recorder) Compacted(lane string, compaction agent.Compaction) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.compactions == nil {
		r.compactions = map[string][]agent.Compaction{}
	}
	r.compactions[lane] = append(r.compactions[lane], compaction)
}

// compactionsOf hands over those that came before the reply that a lane has just had. The caller holds the lock.
func (r *recorder) compactionsOf(lane string) []agent.Compaction {
	defer delete(r.compactions, lane)
	return r.compactions[lane]
}

// Compactions implements agent.CompactionPlayer.
func (p *player) Compactions(name string) (recorded []agent.Compaction, replayed bool) {
	if lane := p.lane(name); lane.asked < len(lane.steps) {
		recorded = lane.steps[lane.asked].Compactions
	} else if laneName(name) == mainLane {
		recorded = p.run.end.Compactions
	}
	return withSummaries(recorded, p.places.Expand), !p.live.Model
}

func withSummaries(compactions []agent.Compaction, reword func(string) string) (reworded []agent.Compaction) {
	for _, compaction := range compactions {
		compaction.Summary = reword(compaction.Summary)
		reworded = append(reworded, compaction)
	}
	return reworded
}
