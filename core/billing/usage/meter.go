package usage

import (
	"time"

	"dshkit/core/billing"
)

// zoneStep divides every time zone's offset, so no day ends inside one.
const zoneStep = 15 * time.Minute

// A meter adds requests to their cells. Most fall in the cell of the one before, which it keeps at hand.
type meter struct {
	*History
	replays billing.Replays

	by              payer
	provider, model string
	since, until    int64 // in Unix microseconds
	into            *sum  // nil for requests that do not count
}

func (m *meter) count(by payer, request billing.Request) {
	if m.replays.Answered(request) {
		return
	}
	if at := request.Time.UnixMicro(); at < m.since || at >= m.until || by != m.by || request.Model != m.model || request.Provider != m.provider {
		m.findCell(by, request)
	}
	if m.into == nil {
		return
	}
	if m.into.requests++; request.Usage != nil {
		m.into.usage = m.into.usage.Plus(*request.Usage)
	} else {
		m.into.unknown++
	}
}

func (m *meter) findCell(by payer, request billing.Request) {
	at := request.Time
	key := cell{payer: by, model: request.PriceName(), day: m.period.dayOf(at)}
	tariff, changes := m.source.Prices.Tariff(key.model, at)
	m.by, m.provider, m.model, m.into = by, request.Provider, request.Model, nil
	m.since, m.until = at.UnixMicro(), min(changes.UnixMicro(), at.Truncate(zoneStep).Add(zoneStep).UnixMicro())
	if key.tariff = tariff; m.period.has(key.day) {
		m.into = slot(m.cells, key)
	}
}
