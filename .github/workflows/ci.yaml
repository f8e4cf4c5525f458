# Runs the checks, and on a tag such as v0.1.0 publishes a release. CONTRIBUTING.md lists what that needs.
name: CI
on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash
env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      # The real kubelet needs cgroup v1, which hosted runners do not have.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" .ci/run --without-real-node

  advisories:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: .ci/install-tools "$RUNNER_TEMP/tools" cargo-deny
      - run: PATH=$RUNNER_TEMP/tools/bin:$PATH cargo deny check advisories

  client:
    strategy:
      matrix:
        include:
          - {platform: darwin-amd64, runner: macos-15, target: x86_64-apple-darwin}
          - {platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin}
          - {platform: windows-amd64, runner: windows-2025, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.runner }}
    steps:
      # The binary embeds YAML files, which must keep their line endings.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target ${{ matrix.target }}
      - if: github.ref_type != 'tag'
        run: cargo check --locked --package plimsoll --target ${{ matrix.target }}
      - if: github.ref_type == 'tag'
        run: release/archive.sh ${{ matrix.platform }}
      - if: github.ref_type == 'tag'
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist/assets/

  release:
    if: github.ref_type == 'tag'
    needs: [check, advisories, client]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE_REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
      CHART_REPOSITORY: ${{ vars.CHART_REPOSITORY }}
    steps:
      - name: Check the repositories
        run: |
          : "${IMAGE_REPOSITORY:?set this repository variable}" "${CHART_REPOSITORY:?set this repository variable}"
          # `helm push` appends the chart's name, and the chart has the same tag as the image.
          if [[ "${CHART_REPOSITORY%/}/plimsoll" == "$IMAGE_REPOSITORY" ]]; then
            echo "::error::The chart would overwrite the image $IMAGE_REPOSITORY. Change CHART_REPOSITORY."
            exit 1
          fi
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/download-artifact@v5
        with:
          path: dist/assets/
          merge-multiple: true
      - name: Install the tools
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target aarch64-unknown-linux-gnu
          sudo apt-get update
          sudo apt-get install --yes buildah skopeo gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user-static
          .ci/install-tools "$RUNNER_TEMP/tools" helm syft
          echo "$RUNNER_TEMP/tools/bin" >>"$GITHUB_PATH"
      - name: Build
        run: |
          test "$GITHUB_REF_NAME" = "v$(release/version.sh)"
          release/image.sh
          qemu-aarch64-static "$(release/binary.sh linux-arm64)" manifests >/dev/null
          release/archive.sh linux-amd64
          release/archive.sh linux-arm64
          release/assets.sh "$IMAGE_REPOSITORY" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          version=$(release/version.sh)
          skopeo login --username "$REGISTRY_USER" --password-stdin "${IMAGE_REPOSITORY%%/*}" <<<"$REGISTRY_PASSWORD"
          helm registry login --username "$REGISTRY_USER" --password-stdin "${CHART_REPOSITORY%%/*}" <<<"$REGISTRY_PASSWORD"
          skopeo copy --all oci-archive:dist/image.oci.tar "docker://$IMAGE_REPOSITORY:$version"
          helm push "dist/assets/plimsoll-$version.tgz" "oci://$CHART_REPOSITORY"
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "CHANGELOG.md lists the changes and the upgrade steps." dist/assets/*
