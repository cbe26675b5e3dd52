ARG BUILD_BASE=docker.io/library/rust:1.95-slim-trixie
# glibc and CA certificates, with no shell. Health checks use the `healthcheck` subcommand.
ARG RUN_BASE=gcr.io/distroless/cc-debian13:nonroot

FROM $BUILD_BASE AS build
ARG PROFILE=release
ENV CARGO_HOME=/cargo
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/cargo/registry \
    --mount=type=cache,target=/source/target \
    for binary in gateway processor; do \
        cargo install --locked --no-track --profile "$PROFILE" --target-dir target --root /image/usr/local --path "$binary" || exit; \
    done \
    && mkdir -p /state/media /state/archive

FROM $RUN_BASE
COPY --from=build /image /
COPY --from=build --chown=65532:65532 /state /var/lib/bustia
USER 65532:65532
CMD ["bustia-gateway"]
