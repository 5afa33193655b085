package doctor

import (
	"fmt"

	"dshkit/core/doctor/host"
)

func hostFindings(dsh *host.Host) []Finding {
	switch {
	case !dsh.Known():
		return []Finding{{Status: Warn, Message: "no dsh was found to check against", Fix: howToReadHost(dsh)}}
	case dsh.Unbootable():
		return []Finding{{Status: Danger, Message: "dsh " + dsh.Version + " does not start, with or without plugins", Fix: "use another version of dsh"}}
	case dsh.BeyondData():
		return []Finding{{Status: Warn, Fix: "update dshkit, or try the plugin in a spare profile",
			Message: fmt.Sprintf("dsh %s is newer than %s, the last whose rules dshkit knows", dsh.Version, host.Newest().Version)}}
	}
	return nil
}

// howToReadHost is the fix for what cannot be checked without dsh's files.
func howToReadHost(dsh *host.Host) string {
	switch {
	case dsh.Installed():
		return "this dsh lacks a built-in bundle: name a complete one with --dsh-dir DIR"
	case dsh.Known():
		return "add --fetch-host to download this dsh and compare"
	}
	return "pass --dsh-version VERSION --fetch-host, or --dsh-dir DIR"
}

func describeHost(dsh *host.Host) HostInfo {
	if !dsh.Known() {
		return HostInfo{}
	}
	return HostInfo{Version: &dsh.Version, Source: &dsh.Source}
}
