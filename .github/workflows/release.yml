# A tag such as v0.1.0 publishes binaries for Linux and macOS, and an image for amd64 and arm64.
name: release

on:
  push:
    tags: ["v[0-9]+.*"]

permissions:
  contents: read

jobs:
  binaries:
    strategy:
      matrix:
        include:
          # The oldest Ubuntu, whose glibc is no newer than the image's.
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default stable
      - run: cargo build --release --locked --package kohort
      - name: Check that it serves, and has the tag's version
        run: |
          target/release/kohort exec -- true
          test "$(target/release/kohort --version)" = "kohort ${GITHUB_REF_NAME#v}"
      - name: Pack it
        run: |
          name=kohort-${GITHUB_REF_NAME#v}-$TARGET
          mkdir "$name"
          cp target/release/kohort LICENSE README.md CHANGELOG.md "$name"
          tar -czf "$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: kohort-${{ matrix.target }}
          path: "*.tar.gz"
          if-no-files-found: error

  image:
    needs: binaries
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: { pattern: kohort-*-linux-gnu, merge-multiple: true }
      - name: Unpack the binaries under Docker's names for their architectures
        run: |
          mkdir -p dist/amd64 dist/arm64
          tar -xzf kohort-*-x86_64-*.tar.gz --strip-components 1 -C dist/amd64
          tar -xzf kohort-*-aarch64-*.tar.gz --strip-components 1 -C dist/arm64
      - name: Check that three nodes become healthy
        run: KOHORT_BINARY=dist docker compose -f docker/compose-cluster.yaml up --wait --wait-timeout 60
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/metadata-action@v5
        id: metadata
        with:
          images: ghcr.io/${{ github.repository }}
          tags: |
            type=semver,pattern={{version}}
            type=semver,pattern={{major}}.{{minor}}
      - uses: docker/build-push-action@v6
        with:
          context: .
          file: docker/Dockerfile
          build-args: BINARY=dist
          platforms: linux/amd64,linux/arm64
          tags: ${{ steps.metadata.outputs.tags }}
          labels: ${{ steps.metadata.outputs.labels }}
          push: true

  release:
    needs: image
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { pattern: kohort-*, merge-multiple: true }
      - run: sha256sum -- *.tar.gz > SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." ./*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
