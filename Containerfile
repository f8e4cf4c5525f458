ARG RUST_VERSION=1.95

FROM rust:${RUST_VERSION} AS build
WORKDIR /source
COPY . .
# Naming the target keeps the flag away from procedural macros, which cannot be static.
RUN target="$(rustc --print host-tuple)" \
    && RUSTFLAGS='-C target-feature=+crt-static' \
       cargo build --release --locked --package plimsoll --target "$target" \
    && cp "target/$target/release/plimsoll" /plimsoll

FROM scratch
COPY --from=build /plimsoll /plimsoll
USER 65532:65532
EXPOSE 10250
ENTRYPOINT ["/plimsoll"]
