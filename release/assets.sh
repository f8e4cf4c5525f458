#!/usr/bin/env bash
# Adds the chart, the one-file manifest, the SBOM, the krew manifest and the checksums to the archives
# in dist/assets/. It needs helm, syft, and the archive for linux-amd64.
#
#   release/assets.sh IMAGE_REPOSITORY DOWNLOAD_URL
set -euo pipefail
cd "$(dirname "$0")/.."

if (($# != 2)); then
  echo "usage: $0 IMAGE_REPOSITORY DOWNLOAD_URL" >&2
  exit 2
fi
repository=$1 url=${2%/}
version=$(release/version.sh)
assets=$PWD/dist/assets
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

write_manifest() {
  tar -xzf "$assets/plimsoll-$version-linux-amd64.tar.gz" -C "$work" plimsoll
  "$work/plimsoll" manifests --image "$repository:$version" >"$assets/plimsoll.yaml"
}

# The manifest has shown that the repository's name holds nothing that sed or YAML would interpret.
package_chart() {
  cp -R deploy "$work/chart"
  sed -e '/# The default name is never pulled/d' -e "s|^  repository: plimsoll$|  repository: \"$repository\"|" \
    deploy/values.yaml >"$work/chart/values.yaml"
  helm package "$work/chart" --version "$version" --app-version "$version" --destination "$assets"
}

write_sbom() {
  SYFT_CHECK_FOR_APP_UPDATE=false syft scan --quiet file:Cargo.lock --source-name plimsoll \
    --source-version "$version" --output "spdx-json=$assets/plimsoll.spdx.json"
}

print_krew_manifest() {
  cat <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: plimsoll
spec:
  version: v$version
  shortDescription: Install, check and explain Plimsoll
  description: Installs Plimsoll, diagnoses it, and explains how pods and nodes are scaled.
  platforms:
YAML
  local archive platform binary
  for archive in "plimsoll-$version"-*.tar.gz; do
    platform=$(basename "${archive#"plimsoll-$version-"}" .tar.gz)
    binary=$(tar -tzf "$archive" | grep '^plimsoll')
    cat <<YAML
    - selector:
        matchLabels: {os: ${platform%-*}, arch: ${platform#*-}}
      uri: $url/$archive
      sha256: "$(sha256sum "$archive" | cut -d' ' -f1)"
      bin: $binary
YAML
  done
}

write_manifest
package_chart
write_sbom
cd "$assets"
print_krew_manifest >krew.yaml
rm -f SHA256SUMS
sha256sum -- * >"$work/SHA256SUMS"
mv "$work/SHA256SUMS" .
