#!/usr/bin/env bash
# Installs missing packages, builds the two programs, and runs the demo. It uses the programs in
# build/ if they are there, and otherwise makes a quicker build of its own in build-demo/.
# Usage: tools/demo.sh [settings of chirpctl demo]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
build=${CHIRPD_BUILD_DIR:-build}

options=()
if [[ ! -x $build/bin/chirpd || ! -x $build/bin/chirpctl ]]; then
  build=${build%/}-demo
  options=(-Ccmake/demo.cmake)
fi
CHIRPD_BUILD_DIR=$build bash tools/build.sh "${options[@]}" chirpd chirpctl
exec "$build/bin/chirpctl" demo "$@"
