version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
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
    # Imports run one way, down the table in docs/contributing/architecture.md.
    depguard:
      rules:
        server:
          files: ['${base-path}/server/**']
          deny:
            - {pkg: github.com/headroom-k8s/headroom/cmd, desc: imports run down}
        below-server:
          files: ['${base-path}/server/fleet/**', '${base-path}/server/forecast/**', '${base-path}/server/feedback/**', '${base-path}/estimator/**', '${base-path}/snapshot/**']
          deny:
            - {pkg: github.com/headroom-k8s/headroom/server$, desc: imports run down}
            - {pkg: github.com/headroom-k8s/headroom/api/headroom, desc: protobuf types stop at server}
            - {pkg: github.com/headroom-k8s/headroom/api/karmada, desc: protobuf types stop at server}
        forecast:
          files: ['${base-path}/server/forecast/**']
          deny:
            - {pkg: github.com/headroom-k8s/headroom/server/feedback, desc: imports run down}
        fleet:
          files: ['${base-path}/server/fleet/**']
          deny:
            - {pkg: github.com/headroom-k8s/headroom/server/forecast, desc: imports run down}
            - {pkg: github.com/headroom-k8s/headroom/server/feedback, desc: imports run down}
        estimator:
          files: ['${base-path}/estimator/**']
          deny:
            - {pkg: github.com/headroom-k8s/headroom/cmd, desc: imports run down}
            - {pkg: github.com/headroom-k8s/headroom/server, desc: imports run down}
        snapshot:
          files: ['${base-path}/snapshot/**']
          deny:
            - {pkg: github.com/headroom-k8s/headroom/cmd, desc: imports run down}
            - {pkg: github.com/headroom-k8s/headroom/server, desc: imports run down}
            - {pkg: github.com/headroom-k8s/headroom/estimator, desc: imports run down}
    errcheck:
      # Writes to a terminal or a buffer, and closing what was only read.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - (io.Closer).Close
  exclusions:
    generated: strict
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
