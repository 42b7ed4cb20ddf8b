#!/usr/bin/env bash
# Installs missing packages, builds everything, and runs the tests.
# Usage: tools/test.sh [-DOPTION=VALUE...]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
build=${CHIRPD_BUILD_DIR:-build}

# For the live page. Ubuntu has Chromium only as a snap, and those tests skip there.
browser=()
if grep -qsx ID=debian /etc/os-release; then browser=(chromium-headless-shell); fi
bash tools/install-packages.sh rtl-433 python3-{numpy,pil,zmq,pytest,pip,setuptools,wheel} "${browser[@]}" \
  rtl-sdr soapysdr0.8-module-rtlsdr mosquitto-clients openssl
PATH+=:$(bash tools/fetch-servers.sh "$build/servers")
bash tools/build.sh -DCHIRPD_TESTS=ON "$@"
cores=$(nproc)
ctest --test-dir "$build" --output-on-failure --no-tests=error \
  --parallel "${CTEST_PARALLEL_LEVEL:-$((cores < 8 ? cores : 8))}"

# apt's packages serve only the system's interpreter, which need not be first on PATH.
python=python3
if command -v apt-get >/dev/null; then python=/usr/bin/python3; fi
# Debian has no pyarrow, so the extra for archives comes from PyPI, into the build's folder.
extra=$(realpath "$build")/python-archive
[[ -d $extra ]] || "$python" -m pip install --quiet --target "$extra" \
  distributed==2025.5.1 pyarrow==20.0.0 tqdm==4.67.1
PYTHONPATH=$extra CHIRPD_BIN=$build/bin "$python" -m pytest -c python/pyproject.toml -q -rs -p no:cacheprovider \
  python/tests tests/programs
