#!/usr/bin/env bash
# Installs missing packages, then configures and builds.
# Usage: tools/build.sh [-DOPTION=VALUE...] [TARGET...]
# CHIRPD_BUILD_DIR names the folder (default: build). CMAKE_BUILD_PARALLEL_LEVEL sets the jobs.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
build=${CHIRPD_BUILD_DIR:-build}

# Every GPU generation, unless this very call asks for less: an earlier call's choice is dropped.
unset CUDAARCHS
options=(-UCMAKE_CUDA_ARCHITECTURES -UCHIRPD_CUDA)
targets=()
for word in "$@"; do
  if [[ $word == -* ]]; then options+=("$word"); else targets+=("$word"); fi
done
[[ -f $build/CMakeCache.txt ]] || options+=(-G Ninja)

# A job for each core, but no more than fit in memory at 1 GiB each.
jobs=$(awk -v cores="$(nproc)" '/^MemAvailable/ {
  fit = int($2 / 2^20); print (fit < 1 ? 1 : fit < cores ? fit : cores) }' /proc/meminfo)

bash tools/install-packages.sh
cmake -S . -B "$build" "${options[@]}" >&2
cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-${jobs:-1}}" \
  --target "${targets[@]:-all}" >&2
