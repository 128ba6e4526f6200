name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    # The linters' verdicts depend on their versions, and the packages need the glibc that they are built with.
    container:
      image: debian:12
      options: --privileged # The tests under qemu mount a binfmt_misc of their own.
    timeout-minutes: 60
    steps:
      - name: Install git, without which the checkout is no repository
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
      - name: Make the packages
        run: |
          cpack --config build/CPackConfig.cmake
          .deps/venv/bin/pip wheel --no-deps --wheel-dir build/packages .
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: build/packages/cudashim*
          if-no-files-found: error
