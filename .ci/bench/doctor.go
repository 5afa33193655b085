package main

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
)

// doctorChecks times a full check of one plugin, and of a profile of 50, beside publint on the one.
func doctorChecks(b *bench) ([]row, error) {
	all := largePlugin("plugin/", "notes").with(profileOf(50))
	dir := b.path("doctor")
	if err := all.write(dir); err != nil {
		return nil, err
	}
	jobs := []printing{
		{doctorJob(dir, "./plugin"), "1 plugin checked"},
		{doctorJob(dir, "--profile", "many"), "50 plugins"},
	}
	if !b.noPeers {
		if err := b.install("publint"); err != nil {
			return nil, err
		}
		jobs = append(jobs, printing{job{agent: agent{name: "publint", launch: launchPublint}, command: []string{"run", "plugin", "--pack", "false"}}, "All good"})
	}
	samples, err := b.takeTurns(dir, jobs)
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, m := range []measure{cpuTime, wallTime} {
		many := row{work: "`doctor --profile`, 50 of them", measure: m, ours: samples[1], others: samples[2:]}
		if !b.noPeers {
			many.limit = 5 * m.of(samples[2])
		}
		rows = append(rows, row{work: "`doctor`, 400 KB of JavaScript", measure: m, ours: samples[0], others: samples[2:], divisor: 5}, many)
	}
	return rows, nil
}

// profileOf installs large plugins in the profile "many" of the home dsh.
func profileOf(plugins int) files {
	const profile = "dsh/profiles/many/"
	all := files{}
	var bundles, dependencies []string
	for i := range plugins {
		name := fmt.Sprintf("notes-%d", i)
		maps.Copy(all, largePlugin(profile+"node_modules/"+name+"/", name))
		bundles, dependencies = append(bundles, `"`+name+`"`), append(dependencies, `"`+name+`": "1.0.0"`)
	}
	all[profile+"cordis.patch.yml"] = "[]\n"
	all[profile+"package.json"] = fmt.Sprintf(`{"name": "dsh-profile-many", "dependencies": {%s}, "dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base", %s]}}}`,
		strings.Join(dependencies, ", "), strings.Join(bundles, ", "))
	return all
}

func doctorJob(dir string, args ...string) job {
	start := func(b *bench, home, url string) (launch, error) {
		how, err := launchDshkit(b, home, url)
		how.env = append(how.env, "DSH_HOME="+filepath.Join(dir, "dsh"))
		return how, err
	}
	return job{agent: agent{name: dshkit.name, launch: start}, command: append([]string{"doctor", "--dsh-version", "0.2.2-rc.1"}, args...)}
}

func launchPublint(b *bench, _, _ string) (launch, error) {
	return launch{args: []string{filepath.Join(b.peers, "node24/bin/node"), filepath.Join(b.peers, "publint/node_modules/publint/src/cli.js")}}, nil
}

const pluginManifest = `{"name": %q, "version": "1.0.0", "type": "module", "license": "MIT", "description": "Notes", "sideEffects": false,
"repository": {"type": "git", "url": "git+https://example.com/notes.git"}, "engines": {"node": ">=24"}, "files": ["lib", "cordis.patch.yml"],
"exports": "./lib/index.js", "dsh": {"bundle": {"patch": "./cordis.patch.yml"}}}`

const pluginFunction = `/** Sums the entries of kind %[1]d. */
export async function total%[1]d(store, { limit = 20, prefix = "note" } = {}) {
  const entries = (await store.list(prefix)).filter((entry) => entry.kind === %[1]d && !/^draft-/.test(entry.name));
  let sum = 0;
  for (const { name, size } of entries.slice(0, limit)) {
    if (size < 0) throw new Error("the size of " + name + " is negative");
    sum += size;
  }
  return { sum, names: entries.map((entry) => entry.name) };
}
`

// largePlugin has ten modules of 40 KB, all of which its entry point imports.
func largePlugin(dir, name string) files {
	plugin := files{
		dir + "package.json":     fmt.Sprintf(pluginManifest, name),
		dir + "cordis.patch.yml": fmt.Sprintf("- insert:\n    - id: %s\n      name: %[1]s\n", name),
	}
	var index strings.Builder
	for part := range 10 {
		var code strings.Builder
		for i := part * 1000; code.Len() < 40_000; i++ {
			fmt.Fprintf(&code, pluginFunction, i)
		}
		plugin[fmt.Sprintf("%slib/part%d.js", dir, part)] = "// " + name + "\n" + code.String()
		fmt.Fprintf(&index, "export { total%d } from \"./part%d.js\";\n", part*1000, part)
	}
	plugin[dir+"lib/index.js"] = index.String() + "export function apply() {}\n"
	return plugin
}
