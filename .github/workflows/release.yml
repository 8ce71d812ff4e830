# Attaches the binaries and packages to a tag's GitHub release. It publishes to no registry.
# Started by hand, it only builds them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  versions:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - name: The tag is every package's version
        if: github.ref_type == 'tag'
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version = \"$version\"" bindings/native/Cargo.toml
          jq --exit-status --arg version "$version" '.version == $version' bindings/js/package.json

  native:
    needs: versions
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: pip install "maturin[zig]>=1.9,<2"
      - name: Both wheels
        run: |
          flags=(--release)
          # Zig links against an older C library than the image has: glibc 2.17.
          [ "$RUNNER_OS" != Linux ] || flags+=(--zig --compatibility manylinux2014)
          maturin build "${flags[@]}" --out dist
          cd bindings/python
          maturin build "${flags[@]}" --out ../../dist
      - name: They install and run
        run: |
          pip install --no-index dist/*.whl
          python -c 'import stoptest, stoptest_guard; stoptest_guard.Guard()'
          stoptest run --scenario C --n 1 --target emulator --guard --fail-on harm --out "$RUNNER_TEMP/results"
      - name: The wheel's binary, by itself
        run: |
          name=stoptest-$TARGET
          mkdir "$name"
          python -m zipfile --extract dist/stoptest-*.whl unpacked
          cp unpacked/*.data/scripts/* LICENSE README.md "$name"
          chmod +x "$name"/stoptest*
          if [ "$RUNNER_OS" = Windows ]; then
            python -m zipfile --create "dist/$name.zip" "$name"
          else
            tar -czf "dist/$name.tar.gz" "$name"
          fi
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  # The npm package holds WebAssembly, so one tarball serves every system.
  portable:
    needs: versions
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v6
        with:
          node-version: "20"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --no-self-update
      - run: pip install "maturin>=1.9,<2"
      - run: maturin sdist --out dist
      - run: maturin sdist --out ../../dist
        working-directory: bindings/python
      - run: npm pack --pack-destination ../../dist
        working-directory: bindings/js
      - uses: actions/upload-artifact@v6
        with:
          name: portable
          path: dist
          if-no-files-found: error

  attach:
    needs: [native, portable]
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - name: Attach them, with their checksums
        working-directory: dist
        run: |
          sha256sum -- * >../SHA256SUMS
          gh release view "$GITHUB_REF_NAME" >/dev/null || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" --clobber ./* ../SHA256SUMS
