version: "2"
linters:
  enable: [errorlint, funlen, gocognit, gocritic, misspell, nilerr, revive, unconvert, unparam, usestdlibvars]
  settings:
    funlen: {lines: 60, statements: 45}
    gocognit: {min-complexity: 25}
    misspell:
      ignore-rules: [artefact]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [funlen, gocognit] # tables of cases are long by nature
formatters:
  enable: [gofmt]
