#!/usr/bin/env bash
# Builds the release binary for one platform, and prints its path. On Linux it is static.
#
#   release/binary.sh linux-amd64
set -euo pipefail
cd "$(dirname "$0")/.."

case ${1:-} in
linux-amd64) target=x86_64-unknown-linux-gnu ;;
linux-arm64) target=aarch64-unknown-linux-gnu ;;
darwin-amd64) target=x86_64-apple-darwin ;;
darwin-arm64) target=aarch64-apple-darwin ;;
windows-amd64) target=x86_64-pc-windows-msvc ;;
*)
  echo "usage: $0 linux-amd64|linux-arm64|darwin-amd64|darwin-arm64|windows-amd64" >&2
  exit 2
  ;;
esac

if [[ ! -d $(rustc --print target-libdir --target "$target") ]]; then
  echo "Rust's standard library for $1 is missing; run: rustup target add $target" >&2
  exit 1
fi

flags=() link_arguments=() suffix=
case $1 in
linux-*)
  # Packed relocations save half a MiB of memory in every process. The linker script matches the
  # names of v0 symbols.
  flags=(-C target-feature=+crt-static -C symbol-mangling-version=v0
    -C "link-arg=-Wl,-z,pack-relative-relocs")
  link_arguments=(-C "link-arg=-Wl,-T,$PWD/release/code-layout.ld")
  if [[ $target != "$(rustc --print host-tuple)" ]]; then
    link_arguments+=(-C "linker=${target%%-*}-linux-gnu-gcc")
  fi
  ;;
windows-*) flags=(-C target-feature=+crt-static) suffix=.exe ;;
esac

# Naming the target keeps the flags away from procedural macros, which cannot be static.
RUSTFLAGS="${flags[*]:-}" cargo rustc --release --locked --package plimsoll --bin plimsoll \
  --target "$target" -- ${link_arguments[@]+"${link_arguments[@]}"}
echo "${CARGO_TARGET_DIR:-target}/$target/release/plimsoll$suffix"
