version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    errcheck:
      # Writes to a terminal or a buffer, and closing what was only read.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.Closer).Close
  exclusions:
    generated: strict
    rules:
      # These names are deprecated for other modules, and are ours to use.
      - linters: [staticcheck]
        text: It is exported only for Headroom's own packages
formatters:
  enable:
    - gofmt
    - goimports
    - golines
  exclusions:
    # A test's table reads best with a case on each line.
    paths: ['_test\.go$']
  settings:
    golines:
      max-len: 140
      tab-len: 4
    goimports:
      local-prefixes: [github.com/headroom-k8s/headroom]
