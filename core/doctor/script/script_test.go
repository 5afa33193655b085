package script_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"dshkit/core/doctor/script"
)

// facts lists what Parse finds, as "line:what".
func facts(text string) string {
	file, err := script.Parse([]byte(text))
	if err != nil {
		return err.Error()
	}
	var found []string
	for _, i := range file.Imports {
		fact := fmt.Sprintf("%d:%s(%s)", i.Line, []string{"static", "dynamic", "require", "factory"}[i.Form], i.Specifier)
		for _, name := range i.Names {
			fact += fmt.Sprintf(".%s@%d", name.Text, name.Line)
		}
		if i.Caught {
			fact += "?"
		} else if i.Eager {
			fact += "!"
		}
		found = append(found, fact)
	}
	for _, name := range file.Exports {
		found = append(found, "="+name)
	}
	for _, service := range file.Injections {
		found = append(found, fmt.Sprintf("%d:inject(%s)", service.Line, service.Text))
	}
	for _, use := range file.Uses {
		found = append(found, fmt.Sprintf("%d:%s", use.Line, use.Through))
	}
	return strings.Join(found, " ")
}

func TestParse(t *testing.T) {
	for _, c := range [][2]string{
		{"import d, {a,\n'b' as c,} from 'x' with {type: 'json'}\nimport * as n from 'y'", "2:static(x).default@1.a@1.b@2! 3:static(y)!"},
		{"export * from 'a'; export * as n from 'b'; export {c as d} from 'c'", "1:static(a)! 1:static(b)! 1:static(c).c@1! =n =d"},
		{"export const {a, b: [c = z], ...d} = y, e = () => f; export class K {}; export default 1", "=a =c =d =e =K =default"},
		{"require('a')\ntry { require('b') } catch {}\nif (x) require('c');\n() => require('d'); return", "1:require(a)! 2:require(b)? 3:require(c) 4:require(d)"},
		{"import(`a`); import('b').catch(f); import(c)", "1:dynamic(a) 1:dynamic(b)?"},
		{"import {createRequire as c} from 'module'\nconst r = c(import.meta.url), s = c(base)\nr('a'); s('b')", "1:static(module).createRequire@1! 3:require(a)!"},
		{"window.__ModuleLoader__.load({factory: r => {\nr('a'); (function (require) { require('b') })() }})", "2:factory(a)!"},
		{"const inject = ['tools']; export {inject}", "=inject 1:inject(tools)"},
		{"var P = class { static inject = ['a'] }; export const inject = ['b']; export {P as default}", "=inject =default 1:inject(a)"},
		{"class P { static inject = ['a'] }; export default P", "=default 1:inject(a)"},
		{"if (require('a')) require('b'); require('c') || require('d'); x ??= require('e')", "1:require(a)! 1:require(b) 1:require(c)! 1:require(d) 1:require(e)"},
		{"const env = process.env, {'B_TOKEN': b, [c]: d} = env\nenv.a_key; env['']", "1:process.env.B_TOKEN 2:process.env.a_key"},
		{"module.exports = {inject: ['a']}", "1:inject(a)"},
		{"import {isIP} from 'net'\nimport 'node:child_process'", "1:static(net).isIP@1! 2:static(node:child_process)! 2:node:child_process"},
		{"(0, eval)(a); Function.prototype\nnew Function(a)\nglobalThis.fetch(u)", "1:eval 2:Function 3:fetch"},
		{"process.env.HOME; process.env.MAX_TOKENS\nprocess.env['A_KEY']\nconst {B_TOKEN} = process.env\njoin(h, '.ssh')", "2:process.env.A_KEY 3:process.env.B_TOKEN 4:.ssh"},
		{"// eval(a)\n'require(\"vm\")'; /fetch(x)/.exec(s); api.fetch(); ({eval: 1}); Function('return this')(); log('.ssh')", ""},
		{"function f(process, Function) { fetch(); process.env.A_KEY; Function(a) }\nfunction fetch() {}\n{ const require = g; require('vm') }", ""},
		{"import {fetch} from './a.js'; fetch()", "1:static(./a.js).fetch@1!"},
		{"#!/bin/node\n// 中文\nfetch(u)", "3:fetch"},
		{"using a = b()\nawait using c = fetch(u)", "2:fetch"},
		{"", ""},
	} {
		for _, text := range []string{c[0], "\ufeff" + strings.ReplaceAll(c[0], "\n", "\r\n")} {
			if diff := cmp.Diff(c[1], facts(text)); diff != "" {
				t.Errorf("%q: %s", text, diff)
			}
		}
	}
}

func TestEveryPositionIsRead(t *testing.T) {
	const forms = `@ ¦ throw @ ¦ export default @ ¦ export let a = @ ¦ {@} ¦ a: @ ¦ with (@); ¦ with (a) @ ¦ if (@); ¦ if (a) @ ¦ if (a); else @ ¦
		switch (@) {} ¦ switch (a) {case @:} ¦ switch (a) {default: @} ¦ while (@); ¦ while (a) @ ¦ do @; while (a) ¦ do; while (@) ¦
		for (@;;); ¦ for (let a = @;;); ¦ for (;@;); ¦ for (;;@); ¦ for (;;) @ ¦ for (a in @); ¦ for (@.a in b); ¦ for (a in b) @ ¦
		for (a of @); ¦ for (let [a = @] of b); ¦ for (a of b) @ ¦ try {@} finally {} ¦ try {@} catch {} ¦ try {} catch ({a = @}) {} ¦
		try {} catch {@} ¦ try {} finally {@} ¦ function f(a = @) {} ¦ function f(...[a = @]) {} ¦ function f() {return @} ¦
		(function* () {yield @}) ¦ (a = @) => b ¦ async () => await @ ¦ class A extends @ {} ¦ (class {[@]() {}}) ¦ class A {#a() {@}} ¦
		class A {a = @} ¦ class A {[@]} ¦ class A {static {@}} ¦ let {[@]: a} = b ¦ let {a: [, b = @]} = c ¦ @.a ¦ @?.[a] ¦ a[@] ¦ @() ¦ a(...@) ¦
		new (@) ¦ new A(@) ¦ @ + a ¦ a && @ ¦ @ ? a : b ¦ a ? @ : b ¦ a ? b : @ ¦ !@ ¦ a, @ ¦ [, @] ¦ ({[@]: a}) ¦ ({a: @}) ¦ ({...@}) ¦
		({a = @} = b) ¦ ({get a() {@}}) ¦ ` + "@`a` ¦ `${@}`"
	for form := range strings.SplitSeq(forms, "¦") {
		if got := facts(strings.Replace(strings.TrimSpace(form), "@", "fetch(u)", 1)); !strings.HasSuffix(got, "1:fetch") {
			t.Errorf("%s: %q", form, got)
		}
	}
}

func TestCommentsAndStringsOnlyMoveLines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var text strings.Builder
		lines := rapid.SliceOf(rapid.SampledFrom([]string{`eval(a)`, `import "vm"`, `require("http")`, `process.env.A_KEY`})).Draw(t, "lines")
		for _, line := range lines {
			fmt.Fprintf(&text, rapid.SampledFrom([]string{"// %s\n", "/* %s */\n", "x = '%s';\n", "x = `%s`;\n", "x = /%s/;\n"}).Draw(t, "form"), line)
		}
		if got, want := facts(text.String()+"fetch(u)"), strconv.Itoa(len(lines)+1)+":fetch"; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestLimits(t *testing.T) {
	for name, text := range map[string]string{
		"nesting":  strings.Repeat("(", 5000),
		"blocks":   strings.Repeat("{", 5000),
		"patterns": "let " + strings.Repeat("[/*]*/", 1_000_000),
		"chain":    strings.Repeat("a+", 100_000) + "a",
	} {
		if _, err := script.Parse([]byte(text)); !errors.Is(err, script.ErrLimit) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
