# Pushing the tag of the version in Cargo.toml, such as v0.1.0, drafts a release with its packages.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # A binary runs only where glibc is at least as new as where it was built.
    container: ubuntu:22.04
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends build-essential ca-certificates curl git jq
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$PWD"
      - uses: dtolnay/rust-toolchain@1.95.0
      - run: cargo build --release --locked
      - if: github.ref_type == 'tag'
        run: test "$(target/release/ganger --version)" = "ganger ${GITHUB_REF_NAME#v}"
      - run: packaging/build target/release/ganger target/packages
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.runner }}
          path: target/packages

  # Outside a container, where the namespaces tier starts only if the AppArmor profile works.
  try:
    needs: build
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: packages
      - run: sudo packaging/try packages namespaces

  draft:
    if: github.ref_type == 'tag'
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: sha256sum ganger* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ganger* SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
