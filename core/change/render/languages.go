package render

import (
	"path"
	"strings"
	"sync"
)

// highlighterFor goes by a file's name, then its extension, then its "#!" line. It may give nil.
func highlighterFor(file, text string) *highlighter {
	base := strings.ToLower(path.Base(file))
	names := []string{base, path.Ext(base)}
	if line, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(line, "#!") {
		for word := range strings.FieldsSeq(line) {
			names = append(names, "!"+strings.TrimRight(path.Base(word), "0123456789."))
		}
	}
	for _, name := range names {
		if load := highlighters()[name]; load != nil {
			return load()
		}
	}
	return nil
}

var highlighters = sync.OnceValue(func() map[string]func() *highlighter {
	byName := map[string]func() *highlighter{}
	for _, group := range []map[string]language{bracedLanguages(), scriptLanguages(), dataLanguages()} {
		for names, l := range group {
			load := sync.OnceValue(func() *highlighter { return newHighlighter(&l) })
			for name := range strings.FieldsSeq(names) {
				byName[name] = load
			}
		}
	}
	return byName
})

var (
	slashes      = region{"//", "", comment, 0}
	slashStar    = region{"/*", "*/", comment, multiline}
	hash         = region{"#", "", comment, apart}
	dashes       = region{"--", "", comment, 0}
	markupNote   = region{"<!--", "-->", comment, multiline}
	doubleQuotes = region{`"`, `"`, quoted, escapes}
	singleQuotes = region{"'", "'", quoted, escapes}
	looseQuotes  = region{"'", "'", quoted, apart}
	character    = region{"'", "'", quoted, escapes | oneRune}
	tripleDouble = region{`"""`, `"""`, quoted, escapes | multiline}
	tripleSingle = region{"'''", "'''", quoted, escapes | multiline}
)

func code(keywords string, regions ...region) language {
	return language{regions: regions, keywords: keywords, numbers: true, namedBy: "("}
}

func bracedLanguages() map[string]language {
	const (
		flow    = "if else for while do switch case default break continue return "
		objects = flow + "class enum extends implements interface import new this super throw try catch finally public private protected static abstract void "
	)
	return map[string]language{
		".go": code("if else for range switch case default break continue return goto fallthrough select go defer func package import var const type struct interface map chan",
			slashes, slashStar, doubleQuotes, character, region{"`", "`", quoted, multiline}),
		".rs": code("if else for in while loop match break continue return fn let mut const static struct enum trait impl type where use mod pub crate super self Self as ref move async await dyn unsafe extern",
			slashes, slashStar, region{`r#"`, `"#`, quoted, multiline | apart}, region{`"`, `"`, quoted, escapes | multiline}, character),
		".c .h .cc .cpp .cxx .hh .hpp .cu .m": code(objects+"goto struct union typedef const constexpr extern inline sizeof auto bool char short int long float double signed unsigned volatile namespace using template typename virtual override delete operator include define ifdef ifndef endif pragma",
			slashes, slashStar, doubleQuotes, character),
		".java .cs .kt .kts .scala .swift .dart .groovy .gradle .proto": code(objects+"package namespace using final const readonly sealed record struct protocol extension trait override throws instanceof is in as var val let fun func def when guard async await boolean bool byte char int long float double",
			slashes, slashStar, tripleDouble, doubleQuotes, singleQuotes),
		".js .mjs .cjs .jsx .ts .mts .cts .tsx !node": code(objects+"function const let var export from as of in typeof instanceof keyof delete async await yield type declare readonly satisfies",
			slashes, slashStar, doubleQuotes, singleQuotes, region{"`", "`", quoted, escapes | multiline}),
		".php": code(objects+"function fn echo foreach elseif as use namespace const match require include",
			slashes, hash, slashStar, doubleQuotes, singleQuotes),
	}
}

func scriptLanguages() map[string]language {
	shell := language{
		regions: []region{hash, {`"`, `"`, quoted, escapes | multiline}, {"'", "'", quoted, 0}}, inWords: "-", namedBy: "=", namedAfter: "$",
		keywords: "if then elif else fi for in while until do done case esac function return exit local export set " +
			"FROM AS RUN CMD COPY ADD ENV ARG WORKDIR USER EXPOSE ENTRYPOINT LABEL ifeq ifneq ifdef endif include",
	}
	sql := code("select from where and or not in is null as on join left right inner outer group order by having limit offset union distinct with case when then else end "+
		"insert into values update set delete create alter drop add table index view primary foreign key references unique default exists begin commit",
		dashes, slashStar, region{"'", "'", quoted, multiline})
	sql.anyCase = true
	return map[string]language{
		".py .pyi .bzl !python": code("if elif else for while in is not and or break continue return yield pass def class lambda import from as try except finally raise with assert del global nonlocal async await",
			region{"#", "", comment, 0}, tripleDouble, tripleSingle, doubleQuotes, singleQuotes),
		".rb gemfile rakefile !ruby": code("if elsif else unless case when then for while until in do end begin rescue ensure raise return yield next break def class module self require and or not",
			hash, doubleQuotes, singleQuotes),
		".lua": code("if then elseif else for while repeat until in do end break return function local and or not",
			region{"--[[", "]]", comment, multiline}, dashes, region{"[[", "]]", quoted, multiline}, doubleQuotes, singleQuotes),
		".sh .bash .zsh .mk makefile dockerfile !sh !bash !zsh": shell,
		".sql": sql,
	}
}

func dataLanguages() map[string]language {
	return map[string]language{
		".json .jsonl .jsonc":       {regions: []region{doubleQuotes, slashes, slashStar}, numbers: true, namedBy: ":"},
		".yaml .yml":                {regions: []region{hash, doubleQuotes, looseQuotes}, numbers: true, inWords: "-.", namedBy: ":"},
		".toml .ini .cfg .conf .tf": {regions: []region{hash, {";", "", comment, lineStart}, {"[", "]", keyword, lineStart}, tripleDouble, doubleQuotes, looseQuotes}, numbers: true, inWords: "-.", namedBy: "="},
		".css .scss .less":          {regions: []region{slashStar, doubleQuotes, singleQuotes}, numbers: true, inWords: "-", namedBy: ":("},
		".html .htm .xml .svg .vue": {regions: []region{markupNote, doubleQuotes, {"</", ">", name, 0}}, inWords: "-", namedAfter: "<"},
		".md .markdown":             {regions: []region{markupNote, {"```", "```", quoted, multiline}, {"`", "`", quoted, 0}, {"#", "", name, lineStart}, {"**", "**", keyword, 0}}},
	}
}
