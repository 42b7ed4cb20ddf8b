#!/usr/bin/env bash
# Installs missing packages, builds everything, and runs the tests.
# Usage: tools/test.sh [-DOPTION=VALUE...]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

bash tools/build.sh -DCHIRPD_TESTS=ON "$@"
cores=$(nproc)
exec ctest --test-dir "${CHIRPD_BUILD_DIR:-build}" --output-on-failure --no-tests=error \
  --parallel "${CTEST_PARALLEL_LEVEL:-$((cores < 8 ? cores : 8))}"
