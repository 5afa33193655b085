package notice

import (
	"net/url"
	"testing"
)

func TestTheHostTellsTheFormat(t *testing.T) {
	for host, want := range map[string]string{
		"open.feishu.cn": "feishu", "Open.LarkSuite.com:443": "feishu", "qyapi.weixin.qq.com": "wecom",
		"hooks.slack.com": "slack", "hooks.slack.com.example": "json",
	} {
		if got := formatOf(&url.URL{Host: host}); got != want {
			t.Errorf("%s has the format %s, want %s", host, got, want)
		}
	}
}
