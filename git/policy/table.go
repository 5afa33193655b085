package policy

import (
	"maps"
	"sync"
)

// A spec lists the options of a subcommand, or of one of its verbs, in this notation:
//
//	q|quiet   a switch, short and long
//	message=  needs a value, attached or in the next word
//	file<     the same, and the value names a file
//	merged~   takes the next word as its value, if there is one
//	color?    may have a value, which must be attached
//	hard!     has no --no- form (after any other mark)
//	#         a number as an option, as in -5
type spec struct {
	options  string
	programs string // refused: they name or start a program
	outside  string // refused: they reach files that the job does not need
	person   string // refused: they wait for an editor, an answer or standard input

	// shared are options that git's revision parser reads for the subcommand.
	// They have a --no- form only where one is listed.
	shared *spec

	reads bool // it changes nothing, whatever its options
	paths bool // its operands may be paths
}

const (
	pathsFromFile = ` pathspec-from-file< pathspec-file-nul `
	refFilters    = ` contains~! no-contains~! with~! without~! merged~! no-merged~! points-at~ sort= format= color? omit-empty `
	checkingOut   = ` q|quiet recurse-submodules? progress m|merge conflict= `
	switching     = checkingOut + ` guess d|detach t|track? f|force orphan= overwrite-ignore ignore-other-worktrees `
	restoring     = pathsFromFile + ` overlay 2|ours! 3|theirs! ignore-skip-worktree-bits `
	sequencing    = ` quit! continue! abort! skip! cleanup= n|no-commit r s|signoff m|mainline= rerere-autoupdate strategy=
		X|strategy-option= S|gpg-sign? `
	merging = ` n stat summary compact-summary log? squash commit cleanup= ff ff-only! verify-signatures s|strategy= X|strategy-option=
		v|verbose q|quiet allow-unrelated-histories progress S|gpg-sign? autostash no-verify `
	fetching = ` v|verbose q|quiet progress all set-upstream a|append f|force t|tags p|prune recurse-submodules? dry-run k|keep depth=
		shallow-since= shallow-exclude= deepen= unshallow! update-shallow refmap=! o|server-option= 4|ipv4 6|ipv6 negotiation-tip=
		show-forced-updates `
	stashing = ` k|keep-index S|staged q|quiet u|include-untracked a|all m|message= `
	logging  = ` q|quiet source use-mailmap mailmap clear-decorations! decorate-refs= decorate-refs-exclude= decorate? L= `
)

const walkOptions = ` # n|max-count= skip= since= after= until= before= since-as-filter= max-age= min-age= author= committer=
	grep= grep-reflog= all-match invert-grep i|regexp-ignore-case basic-regexp E|extended-regexp F|fixed-strings P|perl-regexp
	remove-empty merges no-merges min-parents? max-parents? no-min-parents no-max-parents first-parent exclude-first-parent-only
	not all branches? tags? remotes? glob= exclude= exclude-hidden= reflog alternate-refs single-worktree ignore-missing bisect
	cherry-mark cherry-pick left-only right-only cherry g|walk-reflogs merge boundary simplify-by-decoration show-pulls
	full-history dense sparse simplify-merges ancestry-path? date-order author-date-order topo-order reverse no-walk? do-walk
	pretty? format? abbrev-commit no-abbrev-commit oneline encoding= expand-tabs? no-expand-tabs notes? no-notes show-notes?
	show-notes-by-default standard-notes no-standard-notes show-signature no-show-signature relative-date date= parents children
	left-right graph no-graph show-linear-break? log-size count abbrev? no-abbrev `

const diffOptions = ` p|patch u s|no-patch U|unified? W|function-context no-function-context raw patch-with-raw patch-with-stat
	numstat shortstat X|dirstat? cumulative dirstat-by-file? check summary name-only name-status stat? stat-width= stat-name-width=
	stat-graph-width= stat-count= compact-summary no-compact-summary binary full-index no-full-index color? no-color
	ws-error-highlight= z src-prefix= dst-prefix= line-prefix= no-prefix default-prefix inter-hunk-context= output-indicator-new=
	output-indicator-old= output-indicator-context= B|break-rewrites? M|find-renames? D|irreversible-delete C|find-copies?
	find-copies-harder no-find-copies-harder no-renames rename-empty no-rename-empty follow no-follow l= minimal no-minimal
	w|ignore-all-space b|ignore-space-change ignore-space-at-eol ignore-cr-at-eol ignore-blank-lines I|ignore-matching-lines=
	indent-heuristic no-indent-heuristic patience histogram diff-algorithm= anchored= word-diff? word-diff-regex= color-words?
	color-moved? no-color-moved color-moved-ws= no-color-moved-ws relative? no-relative a|text no-text R exit-code no-exit-code
	quiet no-quiet no-ext-diff no-textconv ignore-submodules? submodule? ita-invisible-in-index ita-visible-in-index S= G=
	pickaxe-all pickaxe-regex O< rotate-to= skip-to= find-object= diff-filter= m c r t cc dd remerge-diff diff-merges=
	no-diff-merges combined-all-paths full-diff root always no-commit-id `

// specs is the table of accepted commands. A verb follows its subcommand after a space.
var specs = sync.OnceValue(func() map[string]spec {
	walk := &spec{options: walkOptions, outside: `output=`, person: `stdin`}
	diff := &spec{options: walkOptions + diffOptions, programs: `ext-diff textconv`, outside: `output=`, person: `stdin`}
	table := changingSpecs(walk)
	maps.Copy(table, verbSpecs(diff))
	for name, reading := range readingSpecs(walk, diff) {
		reading.reads = true
		table[name] = reading
	}
	return table
})

func readingSpecs(walk, diff *spec) map[string]spec {
	log := spec{options: logging, shared: diff, paths: true}
	return map[string]spec{
		"log": log, "show": log, "whatchanged": log, "reflog show": log, "stash list": log,
		"blame": {options: `incremental b root show-stats progress score-debug f|show-name n|show-number p|porcelain line-porcelain
			c t l s e|show-email w ignore-rev= ignore-revs-file< color-lines color-by-age minimal S< contents< C? M? L= abbrev?`,
			shared: diff, paths: true},
		"cat-file": {options: `e p t s allow-unknown-type use-mailmap mailmap z Z buffer follow-symlinks unordered path<`,
			programs: `textconv! filters!`, person: `batch?! batch-check?! batch-command?! batch-all-objects!`},
		"check-attr":    {options: `a|all cached z source=`, person: `stdin`, paths: true},
		"check-ignore":  {options: `q|quiet v|verbose z n|non-matching no-index`, person: `stdin`, paths: true},
		"cherry":        {options: `abbrev? v|verbose`},
		"count-objects": {options: `v|verbose H|human-readable`},
		"config": {options: `global system local worktree f|file< blob= get get-all get-regexp l|list fixed-value t|type= bool! int!
			bool-or-int! bool-or-str! path! expiry-date! z|null name-only includes show-origin show-scope default=`},
		"describe":     {options: `contains debug all tags long first-parent abbrev? exact-match candidates= match= exclude= always dirty? broken?`},
		"diff":         {options: `cached! staged! merge-base! base! ours! theirs! q`, outside: `no-index!`, shared: diff, paths: true},
		"diff-tree":    {options: `merge-base! v`, shared: diff, paths: true},
		"for-each-ref": {options: refFilters + `s|shell p|perl python tcl count= ignore-case exclude= include-root-refs start-after=`, person: `stdin`},
		"fsck": {options: `v|verbose unreachable dangling tags root cache reflogs full connectivity-only strict progress name-objects references`,
			outside: `lost-found`},
		"grep": {options: `# cached untracked exclude-standard recurse-submodules v|invert-match i|ignore-case w|word-regexp a|text I
			r|recursive max-depth=! E|extended-regexp G|basic-regexp F|fixed-strings P|perl-regexp n|line-number column h H full-name
			l|files-with-matches name-only L|files-without-match z|null o|only-matching c|count color? break heading C|context=
			B|before-context= A|after-context= threads= p|show-function W|function-context f< e= and! or not! q|quiet all-match ext-grep
			m|max-count=`, programs: `O|open-files-in-pager? textconv`, outside: `no-index`, paths: true},
		"ls-files": {options: `z t v f c|cached d|deleted m|modified o|others i|ignored s|stage k|killed directory eol empty-directory
			u|unmerged resolve-undo x|exclude=! X|exclude-from<! exclude-per-directory< exclude-standard! full-name! recurse-submodules
			error-unmatch with-tree= abbrev? debug deduplicate sparse format=!`, paths: true},
		"ls-tree":    {options: `d r t z l|long! name-only! name-status! object-only! full-name full-tree format=! abbrev?`, paths: true},
		"merge-base": {options: `a|all octopus! independent! is-ancestor! fork-point!`},
		"name-rev":   {options: `name-only tags refs= exclude= all undefined always peel-tag`, person: `stdin annotate-stdin`},
		"range-diff": {options: `creation-factor= no-dual-color notes? left-only right-only`, shared: diff, paths: true},
		"rev-list": {options: `header! timestamp! objects! objects-edge! objects-edge-aggressive! indexed-objects! unpacked! object-names
			commit-header in-commit-order! disk-usage?! quiet! use-bitmap-index! progress?! filter? filter-print-omitted! missing?!
			filter-provided-objects! exclude-promisor-objects! bisect-vars! bisect-all! z`, shared: walk, paths: true},
		"rev-parse": {shared: &spec{options: `verify q|quiet short? abbrev-ref? symbolic symbolic-full-name sq sq-quote not revs-only
			no-revs flags no-flags all branches? tags? remotes? glob? exclude? exclude-hidden? disambiguate? bisect local-env-vars
			path-format? git-dir absolute-git-dir git-common-dir show-toplevel show-prefix show-cdup show-superproject-working-tree
			shared-index-path show-object-format? show-ref-format is-inside-git-dir is-inside-work-tree is-bare-repository
			is-shallow-repository since? after? until? before? default prefix git-path resolve-git-dir`, person: `parseopt`}, paths: true},
		"shortlog": {options: `c|committer n|numbered s|summary e|email w? group=`, shared: diff, paths: true},
		"show-ref": {options: `tags heads branches verify exists h head d|dereference s|hash? abbrev? q|quiet`, person: `exclude-existing?!`},
		"status": {options: `v|verbose s|short b|branch show-stash ahead-behind porcelain? long z|null u|untracked-files? ignored?
			ignore-submodules? column? no-renames M|find-renames?!`, paths: true},
		"verify-commit": {options: `v|verbose raw`},
		"verify-tag":    {options: `v|verbose raw format=`},
	}
}

func changingSpecs(walk *spec) map[string]spec {
	return map[string]spec{
		"add": {options: pathsFromFile + `n|dry-run v|verbose f|force u|update renormalize N|intent-to-add A|all ignore-removal refresh
			ignore-errors ignore-missing sparse chmod= warn-embedded-repo`, person: `i|interactive p|patch e|edit`, paths: true},
		"branch": {options: refFilters + `v|verbose q|quiet t|track? set-upstream u|set-upstream-to= unset-upstream r|remotes abbrev?
			a|all d|delete D m|move M c|copy C l|list show-current create-reflog f|force column? i|ignore-case recurse-submodules
			delete-merged?!`, person: `edit-description`},
		"checkout": {options: switching + restoring + `b= B= l`, person: `p|patch`, paths: true},
		"cherry-pick": {options: sequencing + `x ff allow-empty allow-empty-message keep-redundant-commits empty=!`,
			person: `e|edit`, shared: walk},
		"clean": {options: `q|quiet n|dry-run f|force d e|exclude=! x X`, person: `i|interactive`, paths: true},
		"commit": {options: pathsFromFile + `q|quiet v|verbose F|file< author= date= m|message= C|reuse-message= fixup= squash=
			reset-author trailer=! s|signoff t|template< cleanup= status S|gpg-sign? a|all i|include o|only n|no-verify dry-run short
			branch ahead-behind porcelain long z|null amend no-post-rewrite u|untracked-files? allow-empty allow-empty-message`,
			person: `c|reedit-message= e|edit interactive p|patch`, paths: true},
		"fetch": {options: fetching + `atomic m|multiple n j|jobs= prefetch P|prune-tags write-fetch-head u|update-head-ok refetch!
			submodule-prefix= recurse-submodules-default= negotiate-only filter= auto-maintenance auto-gc write-commit-graph porcelain`,
			programs: `upload-pack=`, person: `stdin`},
		"hash-object": {options: `t= w no-filters literally path<`, person: `stdin stdin-paths`, paths: true},
		"ls-remote": {options: `q|quiet t|tags h|heads b|branches refs get-url sort= exit-code symref o|server-option=`,
			programs: `upload-pack= exec=`},
		"merge": {options: merging + `signoff rerere-autoupdate m|message= F|file<! into-name= abort quit continue overwrite-ignore`,
			person: `e|edit`},
		"mv":   {options: `v|verbose n|dry-run f|force k sparse`, paths: true},
		"pull": {options: merging + fetching + `r|rebase? signoff? j|jobs?`, programs: `upload-pack=`, person: `edit`},
		"push": {options: `v|verbose q|quiet repo= all branches mirror d|delete tags n|dry-run porcelain f|force force-with-lease?
			force-if-includes recurse-submodules= thin u|set-upstream progress prune no-verify follow-tags signed? atomic o|push-option=
			4|ipv4 6|ipv6`, programs: `receive-pack= exec=`},
		"rebase": {options: `onto= keep-base no-verify q|quiet v|verbose n|no-stat signoff committer-date-is-author-date
			reset-author-date ignore-date C= ignore-whitespace whitespace= f|force-rebase no-ff continue! skip! abort! quit!
			show-current-patch! apply! m|merge! p|preserve-merges rerere-autoupdate empty=! k|keep-empty autosquash update-refs
			S|gpg-sign? autostash allow-empty-message r|rebase-merges? fork-point s|strategy= X|strategy-option= root
			reschedule-failed-exec reapply-cherry-picks`, programs: `x|exec=`, person: `i|interactive! edit-todo!`},
		"reset": {options: pathsFromFile + `q|quiet no-refresh mixed soft hard merge keep recurse-submodules? N|intent-to-add`,
			person: `p|patch`, paths: true},
		"restore": {options: checkingOut + restoring + `s|source= S|staged W|worktree ignore-unmerged`, person: `p|patch`, paths: true},
		"revert":  {options: sequencing + `reference`, person: `e|edit`, shared: walk},
		"rm":      {options: pathsFromFile + `n|dry-run q|quiet cached f|force r ignore-unmatch sparse`, paths: true},
		"switch":  {options: switching + `c|create= C|force-create= discard-changes`},
		"tag": {options: refFilters + `l|list! n? d|delete! v|verify! a|annotate m|message=! F|file< s|sign cleanup= u|local-user=
			f|force create-reflog column? i|ignore-case trailer=!`, person: `e|edit`},
	}
}

func verbSpecs(diff *spec) map[string]spec {
	const expiring = `n|dry-run rewrite updateref verbose `
	return map[string]spec{
		"reflog list":   {reads: true},
		"reflog exists": {reads: true},
		"reflog expire": {options: expiring + `expire=! expire-unreachable=! stale-fix all single-worktree`},
		"reflog delete": {options: expiring},
		"reflog drop":   {options: `all single-worktree`},

		"remote":              {options: `v|verbose`, reads: true},
		"remote get-url":      {options: `push all`, reads: true},
		"remote add":          {options: `f|fetch tags t|track= m|master= mirror?`},
		"remote rename":       {options: `progress`},
		"remote remove":       {},
		"remote rm":           {},
		"remote set-url":      {options: `push add delete`},
		"remote set-head":     {options: `a|auto d|delete`},
		"remote set-branches": {options: `add`},
		"remote show":         {options: `n`},
		"remote prune":        {options: `n|dry-run`},
		"remote update":       {options: `p|prune`},

		"stash show":   {options: `u|include-untracked only-untracked!`, shared: diff, reads: true},
		"stash push":   {options: stashing + pathsFromFile, person: `p|patch`, paths: true},
		"stash save":   {options: stashing, person: `p|patch`},
		"stash apply":  {options: `q|quiet index`},
		"stash pop":    {options: `q|quiet index`},
		"stash drop":   {options: `q|quiet`},
		"stash branch": {},
		"stash clear":  {},

		"worktree list": {options: `porcelain v|verbose expire= z`, reads: true},
	}
}
