name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  all:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    container:
      image: rust:1.95-bookworm
      # The sandbox needs user namespaces, and an overlay cannot keep its changes on Docker's own.
      options: --init --privileged --volume /tmp --volume /var/tmp
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          git config --global --add safe.directory "$PWD"
          echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
          rustup component add clippy rustfmt
      - run: .ci/run
