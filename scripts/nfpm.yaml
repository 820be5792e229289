# dist.sh runs nfpm in the folder that it has made an archive of.
name: goprobe
version: ${VERSION}
version_schema: none
arch: ${ARCH}
section: devel
maintainer: The goprobe authors
license: MIT
description: |
  Probe user programs and print the values that they hold
  goprobe puts uprobes on the functions and lines of C, C++, Go and Rust
  programs, and streams their arguments and variables as text or JSON.
contents:
  - {src: goprobe, dst: /usr/bin/goprobe}
  - {src: man/*, dst: /usr/share/man/man1/}
  - {src: completions/goprobe.bash, dst: /usr/share/bash-completion/completions/goprobe}
  - {src: completions/goprobe.fish, dst: /usr/share/fish/vendor_completions.d/goprobe.fish}
  - {src: completions/goprobe.zsh, dst: /usr/share/zsh/vendor-completions/_goprobe, packager: deb}
  - {src: completions/goprobe.zsh, dst: /usr/share/zsh/site-functions/_goprobe, packager: rpm}
  - {src: README.md, dst: /usr/share/doc/goprobe/README.md}
  - {src: docs, dst: /usr/share/doc/goprobe/docs, type: tree}
  - {src: LICENSE, dst: /usr/share/doc/goprobe/copyright}
