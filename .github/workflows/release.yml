# Builds the binaries, the image and an SBOM from a tag such as v0.2.0.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binaries:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # Built against Debian 12's C library, the binaries run there and on anything newer.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v5
      - name: Build
        run: cargo build --release --locked -p bustia-gateway -p bustia-processor
      - name: Check that the tag names this version, and pack
        run: |
          test "$(target/release/bustia-gateway --version)" = "bustia-gateway ${GITHUB_REF_NAME#v}"
          tar -czf "bustia-$GITHUB_REF_NAME-linux-$(uname -m).tar.gz" LICENSE -C target/release bustia-gateway bustia-processor
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: bustia-*.tar.gz

  publish:
    needs: binaries
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - name: Build and push the image
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}"
          docker build --file deploy/Dockerfile --tag "$image" .
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$image"
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - uses: anchore/sbom-action@v0
        with:
          file: Cargo.lock
          output-file: dist/bustia.spdx.json
          upload-artifact: false
          upload-release-assets: false
      - name: Publish the release
        working-directory: dist
        run: |
          sha256sum bustia* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See docs/changelog.md." ./*
