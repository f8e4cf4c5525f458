#!/usr/bin/env bash
# Packs the binary for one platform, with its licence, into dist/assets/.
#
#   release/archive.sh darwin-arm64
set -euo pipefail
cd "$(dirname "$0")/.."

binary=$(release/binary.sh "${1:-}")
mkdir -p dist/assets
archive=dist/assets/plimsoll-$(release/version.sh)-$1.tar.gz
tar -czf "$archive" LICENSE -C "$(dirname "$binary")" "$(basename "$binary")"
echo "$archive"
