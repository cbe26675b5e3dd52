#!/usr/bin/env bash
# Builds deploy/Dockerfile with buildah and no registry, in the folder given. The stand-in for the Rust image borrows
# this machine's tools, and that for distroless has only the C library. It leaves there, under each binary's name, a
# script that runs it from the image's files as the image's user.
set -euo pipefail
work=$1
cd "$(dirname "$0")/../../.."
buildah() { command buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"; }

# Takes a name, and the folder that is its whole file system.
make_base() {
    local container
    container=$(buildah from scratch)
    cp -a "$2/." "$(buildah mount "$container")"
    buildah config --env PATH=/toolchain/bin:/usr/local/bin:/usr/bin "$container"
    buildah commit --quiet --rm "$container" "$1"
}

mkdir -p "$work"/{build,run-base}/{usr,etc,tmp} "$work/build/cargo"
chmod 1777 "$work/build/tmp"
for folder in bin lib lib64; do ln -s "usr/$folder" "$work/build/$folder"; done
cp -a /etc/{ssl,alternatives,ld.so.cache} "$work/build/etc"
find "${CARGO_HOME:-$HOME/.cargo}" -maxdepth 1 -name config.toml -exec cp {} "$work/build/cargo" \;
make_base stand-in-build "$work/build"

ldd "$2" | grep -o '/[^ ]*' | xargs cp --dereference --parents -t "$work/run-base"
make_base stand-in-run "$work/run-base"

buildah build --quiet --isolation chroot --pull=never --file deploy/Dockerfile --tag bustia \
    --volume /usr:/usr:ro --volume "$(rustc --print sysroot):/toolchain:ro" \
    --build-arg BUILD_BASE=localhost/stand-in-build --build-arg RUN_BASE=localhost/stand-in-run --build-arg PROFILE=dev .

files=$(buildah mount "$(buildah from localhost/bustia)")
user=$(buildah inspect --type image --format '{{.OCIv1.Config.User}}' localhost/bustia)
for binary in bustia-gateway bustia-processor; do
    printf '#!/bin/sh\nexec %q --userspec=%q %q /usr/local/bin/%s "$@"\n' "$(command -v chroot)" "$user" "$files" "$binary" >"$work/$binary"
    chmod +x "$work/$binary"
done
