#!/usr/bin/env bash
# Builds the container image with buildah, which needs no daemon.
#
#   release/image.sh          # for amd64 and arm64
#   release/image.sh amd64
#
# dist/image-ARCH.tar is for `docker load`, `kind load image-archive` or `ctr images import`.
# dist/image.oci.tar holds every architecture, and is for `skopeo copy --all`.
set -euo pipefail
cd "$(dirname "$0")/.."

# Mozilla's roots alone. The machine's own bundle may hold private CAs too.
roots=/usr/share/ca-certificates/mozilla
if ! command -v buildah >/dev/null || [[ ! -d $roots ]]; then
  echo "buildah or Mozilla's CA roots are missing; on Debian or Ubuntu, run: apt-get install buildah ca-certificates" >&2
  exit 1
fi
(($#)) || set -- amd64 arm64

version=$(release/version.sh)
work=$(mktemp -d)
trap 'chmod -R u+w "$work" && rm -rf "$work"' EXIT
# A store of its own leaves the user's images alone, and vfs needs no mounts.
buildah=(buildah --root "$work/store" --runroot "$work/run" --storage-driver vfs)

mkdir -p dist "$work/context"
awk 1 "$roots"/*.crt >"$work/context/ca-certificates.crt"
chmod 644 "$work/context/ca-certificates.crt"
"${buildah[@]}" manifest create index >/dev/null

for architecture in "$@"; do
  binary=$(release/binary.sh "linux-$architecture")
  install -m 755 "$binary" "$work/context/plimsoll"
  "${buildah[@]}" build --quiet --isolation chroot --timestamp 0 --platform "linux/$architecture" \
    --label "org.opencontainers.image.version=$version" --manifest index --tag "$architecture" \
    --file Containerfile "$work/context" >/dev/null
  rm -f "dist/image-$architecture.tar"
  "${buildah[@]}" push --quiet "$architecture" "docker-archive:dist/image-$architecture.tar:plimsoll:$version"
  echo "dist/image-$architecture.tar has the image plimsoll:$version"
done
"${buildah[@]}" manifest push --quiet --all index oci-archive:dist/image.oci.tar
echo "dist/image.oci.tar has the image for: $*"
