version: "2"
run:
  build-tags: [e2e, long, bench, chaos]
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, revive, unconvert]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
