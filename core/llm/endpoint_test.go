package llm

import (
	"testing"

	"dshkit/core"
)

func TestEndpointAddress(t *testing.T) {
	tests := []struct {
		base          string
		asked, spoken Protocol
		want          string
	}{
		{"", "", Chat, "https://api.deepseek.com/chat/completions"},
		{"", Messages, Messages, "https://api.deepseek.com/anthropic/v1/messages"},
		{"https://api.deepseek.com/anthropic/", "", Messages, "https://api.deepseek.com/anthropic/v1/messages"},
		{"https://api.deepseek.com/anthropic", Chat, Chat, "https://api.deepseek.com/chat/completions"},
		{"http://h/anthropic/v1", "", Messages, "http://h/anthropic/v1/messages"},
		{"http://h/v1", Messages, Messages, "http://h/v1/messages"},
		{" http://h:1/v1/?version=2\n", "", Chat, "http://h:1/v1/chat/completions?version=2"},
		{"http://h/anthropic/v1/messages", "", Messages, "http://h/anthropic/v1/messages"},
		{"http://h/v1/chat/completions", "", Chat, "http://h/v1/chat/completions"},
	}
	for _, test := range tests {
		base, err := Endpoint{BaseURL: test.base}.Base()
		target, spoken := base.resolve(test.asked)
		if err != nil || target.String() != test.want || spoken != test.spoken {
			t.Errorf("%+v: got %s, %s, %v", test, &target, spoken, err)
		}
	}
}

func TestBadEndpoints(t *testing.T) {
	for _, endpoint := range []Endpoint{
		{BaseURL: "localhost:11434"}, {BaseURL: "ftp://h"}, {BaseURL: "http://"}, {BaseURL: "http://h:port"},
		{Protocol: "responses"}, {Key: "sk-a\nb"}, {Key: "sk-密钥"}, {IdleTimeout: -1},
	} {
		if err := endpoint.Validate(); !core.HasCode(err, core.Usage) {
			t.Errorf("%+v: got %v", endpoint, err)
		}
	}
}

func TestNeedsKey(t *testing.T) {
	tests := []struct {
		base, model string
		want        bool
	}{
		{"", "anything", true},
		{"https://API.deepseek.com:443/v1", "anything", true},
		{"http://gateway", "deepseek-flash", true},
		{"http://localhost:11434/v1", "deepseek-r1:8b", false},
	}
	for _, test := range tests {
		if got := NeedsKey(Endpoint{BaseURL: test.base}, test.model); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}
