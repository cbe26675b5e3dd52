FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked -p bustia-gateway -p bustia-processor \
    && install -D -t /image/usr/local/bin target/release/bustia-gateway target/release/bustia-processor \
    && mkdir -p /state/media

# glibc and CA certificates, with no shell. Health checks use the `healthcheck` subcommand.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /image /
COPY --from=build --chown=65532:65532 /state /var/lib/bustia
USER 65532:65532
CMD ["bustia-gateway"]
