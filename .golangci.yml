version: "2"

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
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      ignore-rules: [rela] # ELF's relocations
    # Each stage may import only the internal packages that its rule lists.
    depguard:
      rules:
        # The nouns know no stage.
        nouns:
          files: ["**/internal/ir/**", "**/internal/arch/**", "**/internal/hit/**", "!$test"]
          list-mode: lax
          deny: &internal
            - { pkg: github.com/goprobe/goprobe/internal, desc: the arrows between stages go one way }
          allow:
            - github.com/goprobe/goprobe/internal/arch
            - github.com/goprobe/goprobe/internal/hit
            - github.com/goprobe/goprobe/internal/ir
        # Reading a file knows no language.
        binary:
          files: ["**/internal/binary/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/goprobe/goprobe/internal/arch
            - github.com/goprobe/goprobe/internal/binary
            - github.com/goprobe/goprobe/internal/ir
            - github.com/goprobe/goprobe/internal/text
        # A language knows no compiler.
        lang:
          files: ["**/internal/lang/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/goprobe/goprobe/internal/arch
            - github.com/goprobe/goprobe/internal/binary
            - github.com/goprobe/goprobe/internal/ir
            - github.com/goprobe/goprobe/internal/lang
            - github.com/goprobe/goprobe/internal/text
        # Compiling knows no back end.
        compile:
          files: ["**/internal/compile/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/goprobe/goprobe/internal/arch
            - github.com/goprobe/goprobe/internal/binary
            - github.com/goprobe/goprobe/internal/compile
            - github.com/goprobe/goprobe/internal/ir
            - github.com/goprobe/goprobe/internal/lang
            - github.com/goprobe/goprobe/internal/text
        # A back end sees only the IR.
        backend:
          files: ["**/internal/backend/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/goprobe/goprobe/internal/arch
            - github.com/goprobe/goprobe/internal/backend
            - github.com/goprobe/goprobe/internal/hit
            - github.com/goprobe/goprobe/internal/ir
            - github.com/goprobe/goprobe/internal/text
        # Output knows no compiler, back end or tracer.
        output:
          files: ["**/internal/output/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/goprobe/goprobe/internal/arch
            - github.com/goprobe/goprobe/internal/binary
            - github.com/goprobe/goprobe/internal/hit
            - github.com/goprobe/goprobe/internal/hotplug
            - github.com/goprobe/goprobe/internal/ir
            - github.com/goprobe/goprobe/internal/lang
            - github.com/goprobe/goprobe/internal/monotonic
            - github.com/goprobe/goprobe/internal/output
            - github.com/goprobe/goprobe/internal/text
        offline:
          files: ["**/internal/**", "**/elfsym/**", "!**/internal/binary/debuginfod/**", "!$test"]
          deny:
            - { pkg: net/http, desc: only package debuginfod downloads }
        reading:
          files: ["**/internal/binary/**", "**/internal/lang/**", "!$test"]
          deny:
            - { pkg: github.com/goprobe/goprobe/internal/binary/debuginfod, desc: whoever opens a binary hands it the way to fetch debug files }
        library:
          files: ["!**/cmd/**", "!**/bench/**", "!**/e2e/**", "!$test"]
          deny:
            - { pkg: os/signal, desc: signals are the command's }
            - { pkg: github.com/spf13/cobra, desc: flags are the command's }
    errcheck:
      exclude-functions: # These return their receiver, for chaining.
        - (*github.com/goprobe/goprobe/probespec.Error).Hint
        - (*github.com/goprobe/goprobe/probespec.Error).Suggest
    gocritic:
      disabled-checks: [ifElseChain]
    revive:
      rules:
        - name: context-as-argument
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableChecksOnConstants, disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
