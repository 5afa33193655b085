package tools

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"dshkit/core/agent"
	"dshkit/core/llm"
)

// tool joins what a model is told to what a call does.
type tool struct {
	name, description string
	schema            string // also the list of required arguments, at run time
	writes            bool   // a call may change files
	run               runner
}

// runner carries out a call. A *failure is for the model; any other error ends the run.
type runner func(ctx context.Context, arguments []byte) (agent.Output, error)

func (t tool) spec() llm.ToolSpec {
	return llm.ToolSpec{Name: t.name, Description: t.description, Parameters: jsontext.Value(t.schema)}
}

// Every byte below is sent with every request, and changing one empties the provider's prompt cache.

func (b *Box) fileTools() []tool {
	return []tool{{
		name: "read", run: taking(b.read),
		description: "Show a text file with line numbers, up to 2000 lines or 50 KB a call. " +
			"Use it, not cat: edit and write only change files that you have read.",
		schema: `{"type":"object","properties":{` +
			`"file_path":{"type":"string","description":"Workspace-relative or absolute"},` +
			`"offset":{"type":"integer","description":"First line, from 1"},` +
			`"limit":{"type":"integer","description":"Number of lines"}},"required":["file_path"]}`,
	}, {
		name: "write", run: taking(b.write), writes: true,
		description: "Create a file and its folders, or replace all of a file that you have read. To change part of a file, use edit.",
		schema: `{"type":"object","properties":{` +
			`"file_path":{"type":"string"},"content":{"type":"string"}},"required":["file_path","content"]}`,
	}, {
		name: "edit", run: taking(b.edit), writes: true,
		description: "Replace exact text in a file that you have read. Copy old_string with its indentation and without " +
			`the "N: " line prefixes, and with enough around it to match once. Line ends are kept for you. No need to read again afterwards.`,
		schema: `{"type":"object","properties":{` +
			`"file_path":{"type":"string"},"old_string":{"type":"string"},"new_string":{"type":"string"},` +
			`"replace_all":{"type":"boolean","description":"Replace every match"}},"required":["file_path","old_string","new_string"]}`,
	}, {
		name: "glob", run: taking(b.glob),
		description: "List files by name, sorted, up to 100. Skips what git ignores; to look in an ignored folder, give it as path.",
		schema: `{"type":"object","properties":{` +
			`"pattern":{"type":"string","description":"Such as src/**/*.{ts,tsx}. With no slash it matches file names at any depth"},` +
			`"path":{"type":"string","description":"Folder; default: the workspace"}},"required":["pattern"]}`,
	}, {
		name: "grep", run: taking(b.grep),
		description: "Find lines that match a regular expression, up to 250, with file and line number. " +
			"Skips binary files and what git ignores; to search an ignored file or folder, give it as path.",
		schema: `{"type":"object","properties":{` +
			`"pattern":{"type":"string","description":"RE2 syntax, within one line; no lookaround. Start with (?i) to ignore case"},` +
			`"path":{"type":"string","description":"File or folder; default: the workspace"},` +
			`"include":{"type":"string","description":"One file glob, such as *.{js,ts}"}},"required":["pattern"]}`,
	}}
}

func (b *Box) otherTools() []tool {
	return []tool{{
		name: "bash", run: taking(b.bash), writes: true,
		description: "Run a command in a new shell that starts in the workspace: cd and variables do not carry over. " +
			"There is no terminal and no input, so use non-interactive flags. A failure ends with [exit code: N]. " +
			"Long output is cut in the middle and saved to a file, so do not pipe to head or tail. " +
			"Keep scratch files in $TMPDIR. A write that the sandbox denies stays denied: report it, do not work around it.",
		schema: `{"type":"object","properties":{` +
			`"command":{"type":"string"},` +
			`"description":{"type":"string","description":"What it is for, in a few words"},` +
			`"timeoutMs":{"type":"integer","description":"Default 60000, at most 600000. Raise it for builds, installs and tests"},` +
			`"workdir":{"type":"string"},` +
			`"run_in_background":{"type":"boolean","description":"For servers and long work: no timeout, returns a job id"}},` +
			`"required":["command"]}`,
	}, {
		name: "job_output", run: taking(b.jobOutput), writes: true,
		description: "Get a background job's status and its output since you last asked. " +
			"Nothing else tells you that a job has ended, and jobs are killed when you finish.",
		schema: `{"type":"object","properties":{` +
			`"job_id":{"type":"string"},` +
			`"wait":{"type":"boolean","description":"Wait for it to end, rather than poll or sleep"},` +
			`"timeout_ms":{"type":"integer","description":"Longest wait; default 30000, at most 600000"}},"required":["job_id"]}`,
	}, {
		name: "job_list", run: taking(b.jobList),
		description: "List background jobs.",
		schema:      `{"type":"object","properties":{}}`,
	}, {
		name: "job_kill", run: taking(b.jobKill), writes: true,
		description: "Stop a background job and its children.",
		schema:      `{"type":"object","properties":{"job_id":{"type":"string"},"reason":{"type":"string"}},"required":["job_id"]}`,
	}, {
		name: "todo_write", run: taking(todoWrite),
		description: "Keep a checklist for work of many steps; skip it for small tasks. Each call replaces the whole list. " +
			"Mark an item completed only once you have checked it.",
		schema: `{"type":"object","properties":{"todos":{"type":"array","items":{"type":"object","properties":{` +
			`"content":{"type":"string"},"status":{"type":"string","enum":["pending","in_progress","completed"]}},` +
			`"required":["content","status"]}}},"required":["todos"]}`,
	}}
}
