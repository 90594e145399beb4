name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    container: ${{ matrix.image }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: suite, image: "debian:12", command: .ci/run }
          - { name: compare, image: "debian:12", command: RUSHLIGHT_TEST_DEVICES=cpu make compare }
          - { name: packages, image: "debian:12", command: make test-packages }
          - { name: aarch64, image: "debian:12", command: make test-aarch64 }
          - { name: compilers, image: "ubuntu:24.04", command: make test-compilers }
    env:
      CCACHE_DIR: /tmp/ccache
    steps:
      - run: apt-get update && apt-get install -y ca-certificates git make
      - uses: actions/checkout@v4
        with:
          # The linter looks at the sources that changed last.
          fetch-depth: 0
      - run: git config --global --add safe.directory '*'
      - uses: actions/cache@v4
        with:
          path: /tmp/ccache
          key: ccache-${{ matrix.name }}-${{ github.sha }}
          restore-keys: ccache-${{ matrix.name }}-
      - run: ${{ matrix.command }}
