package commands

import (
	"encoding/xml"
	"fmt"
	"io"
	"path"
	"strings"

	"dshkit/cassette"
	"dshkit/core"
)

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string       `xml:"name,attr"`
	Class   string       `xml:"classname,attr"`
	File    string       `xml:"file,attr"`
	Time    string       `xml:"time,attr"`
	Failure *junitResult `xml:"failure"`
	Error   *junitResult `xml:"error"`
	Skipped *junitResult `xml:"skipped"`
	Output  string       `xml:"system-out,omitempty"`
}

type junitResult struct {
	Message string    `xml:"message,attr"`
	Type    core.Code `xml:"type,attr,omitempty"`
	Text    string    `xml:",chardata"`
}

func (r *suiteReport) writeJUnit(out io.Writer) error {
	suite := junitSuite{Name: "cassettes", Tests: len(r.Cassettes), Skipped: r.Skipped, Time: junitTime(r.DurationMs)}
	for _, outcome := range r.Cassettes {
		test := junitCase{
			Name: outcome.Path, Class: path.Dir(outcome.Path), File: outcome.Path,
			Time: junitTime(outcome.DurationMs), Output: strings.Join(outcome.Notes, "\n"),
		}
		switch failure := outcome.Error; {
		case outcome.Status == cassette.Skipped:
			test.Skipped, test.Output = &junitResult{Message: test.Output}, ""
		case failure == nil:
			test.Output = strings.TrimSpace(findingsText(outcome) + "\n" + test.Output)
		case failure.Code == core.Diverged:
			test.Failure = &junitResult{failure.Message, failure.Code, findingsText(outcome)}
			suite.Failures++
		default:
			test.Error = &junitResult{failure.Message, failure.Code, findingsText(outcome)}
			suite.Errors++
		}
		suite.Cases = append(suite.Cases, test)
	}
	return suite.write(out)
}

// write relies on encoding/xml to replace the characters that XML cannot hold.
func (s junitSuite) write(out io.Writer) error {
	document, err := xml.MarshalIndent(struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: s}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(out, "%s%s\n", xml.Header, document)
	}
	return err
}

func junitTime(milliseconds int64) string { return fmt.Sprintf("%.3f", float64(milliseconds)/1000) }
