#!/usr/bin/env bash
# Prints the version of the crate.
set -euo pipefail
cd "$(dirname "$0")/.."

package=$(cargo pkgid --package plimsoll)
echo "${package##*[#@]}"
