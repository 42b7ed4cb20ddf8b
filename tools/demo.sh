#!/usr/bin/env bash
# Installs missing packages, builds the two programs, and runs the demo.
# Usage: tools/demo.sh [settings of chirpctl demo]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

bash tools/build.sh chirpd chirpctl
exec "${CHIRPD_BUILD_DIR:-build}/bin/chirpctl" demo "$@"
