package usage

import (
	"time"

	"dshkit/core/billing"
	"dshkit/core/session"
)

// zoneStep divides every time zone's offset, so no day ends inside one.
const zoneStep = 15 * time.Minute

// A meter adds requests to their cells. Most fall in the cell of the one before, which it keeps at hand.
type meter struct {
	*History
	replays billing.Replays

	by           payer
	offer        offer // as it was logged
	since, until int64 // in Unix microseconds
	into         *sum  // nil for requests that do not count
}

func (m *meter) count(by payer, requests []session.Request) {
	if by != m.by {
		m.by, m.until = by, m.since
	}
	for i := range requests {
		request := &requests[i]
		if at := request.Time.UnixMicro(); at < m.since || at >= m.until || request.Model != m.offer.model || request.Provider != m.offer.provider {
			m.move(offer{request.Provider, request.Model}, request.Time)
		}
		if m.into == nil || m.replays.Answered(request.Time, request.Usage) {
			continue
		}
		if m.into.requests++; request.Usage != nil && billing.Plausible(*request.Usage) {
			m.into.usage = m.into.usage.Plus(*request.Usage)
		} else {
			m.into.unknown++
		}
	}
}

func (m *meter) move(logged offer, at time.Time) {
	key := cell{payer: m.by, model: billing.PriceName(logged.provider, logged.model), day: m.period.dayOf(at)}
	tariff, changes := m.source.Prices.Tariff(key.model, at)
	m.offer, m.since, m.until, m.into = logged, at.UnixMicro(), min(changes.UnixMicro(), at.Truncate(zoneStep).Add(zoneStep).UnixMicro()), nil
	if key.tariff = tariff; m.period.has(key.day) && logged.provider != billing.ReplayProvider {
		m.into = slot(m.cells, key)
	}
}
