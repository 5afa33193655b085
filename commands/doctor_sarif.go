package commands

import (
	"cmp"
	"io"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core"
	"dshkit/core/doctor"
)

type sarifLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name    string      `json:"name"`
			Version string      `json:"version"`
			Rules   []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Results []sarifResult `json:"results"`
}

type sarifRule struct {
	ID               string    `json:"id"`
	ShortDescription sarifText `json:"shortDescription"`
}

type sarifText struct {
	Text string `json:"text"`
}

type sarifResult struct {
	RuleID    string          `json:"ruleId"`
	Level     string          `json:"level"`
	Message   sarifText       `json:"message"`
	Locations []sarifLocation `json:"locations"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region"`
	} `json:"physicalLocation"`
}

// writeSARIF gives paths from dir, which code scanning takes for the repository's root.
func (r doctorReport) writeSARIF(to io.Writer, dir string) error {
	var run sarifRun
	driver := &run.Tool.Driver
	driver.Name, driver.Version = "dshkit doctor", currentVersion().Version
	for _, result := range r.Results() {
		for _, check := range result.Checks {
			rule := sarifRule{ID: check.ID, ShortDescription: sarifText{doctor.Purpose(check.ID)}}
			if !slices.Contains(driver.Rules, rule) {
				driver.Rules = append(driver.Rules, rule)
			}
			for _, finding := range check.Findings {
				run.Results = append(run.Results, sarifResultOf(result, check, finding, dir))
			}
		}
	}
	log := sarifLog{Schema: "https://json.schemastore.org/sarif-2.1.0.json", Version: "2.1.0", Runs: []sarifRun{run}}
	return json.MarshalWrite(to, log, core.LenientJSON(), jsontext.WithIndent("  "))
}

func sarifResultOf(result doctor.Result, check doctor.Check, finding doctor.Finding, dir string) sarifResult {
	level := "note"
	if finding.Status == doctor.Danger {
		level = "error"
	} else if finding.Status == doctor.Warn && !check.Advice() {
		level = "warning"
	}
	text := cmp.Or(result.Name, result.Target) + ": " + finding.Message
	if finding.Fix != "" {
		text += "\nFix: " + finding.Fix
	}
	// Code scanning rejects a result with no place, so the manifest stands for the whole package.
	var location sarifLocation
	location.Physical.Artifact.URI = sarifURI(dir, core.Resolve(cmp.Or(result.Dir, dir), cmp.Or(finding.File, "package.json")))
	location.Physical.Region.StartLine = max(finding.Line, 1)
	return sarifResult{RuleID: check.ID, Level: level, Message: sarifText{text}, Locations: []sarifLocation{location}}
}

func sarifURI(root, file string) string {
	if relative, err := filepath.Rel(root, file); err == nil && filepath.IsLocal(relative) {
		return (&url.URL{Path: filepath.ToSlash(relative)}).String()
	}
	return (&url.URL{Scheme: "file"}).JoinPath("/", filepath.ToSlash(file)).String()
}
