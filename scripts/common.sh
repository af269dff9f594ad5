# What the scripts in scripts/ and .ci/ share. Sourcing it moves to the repository root.
# shellcheck shell=bash
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Downloads and cached results, shared by every checkout. It can always be deleted.
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/sennit-build
JOBS=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

# All that the engine (graph/ and compute/) and its tests link.
ENGINE_LIBRARIES=(
  libabsl-dev libprotobuf-dev libhwy-dev ocl-icd-opencl-dev libjpeg62-turbo-dev libpng-dev
  libgtest-dev libgmock-dev libbenchmark-dev
)
# Debian 12's default Boost is too old, and its promtool has no package of its own.
if grep --quiet '^12\.' /etc/debian_version; then
  BOOST=libboost1.81-dev PROMETHEUS=(prometheus)
else
  BOOST=libboost-dev PROMETHEUS=(prometheus promtool)
fi
SERVER_LIBRARIES=(
  libgrpc++-dev protobuf-compiler-grpc prometheus-cpp-dev libcli11-dev libspdlog-dev rapidjson-dev
  libssl-dev zlib1g-dev "$BOOST"
)
BUILD_PACKAGES=(
  g++ cmake ninja-build ccache mold pkg-config protobuf-compiler
  "${ENGINE_LIBRARIES[@]}" "${SERVER_LIBRARIES[@]}"
)

say() { printf '==> %s\n' "$*" >&2; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# install_packages PACKAGE...: needs root and the network only if one is missing.
install_packages() {
  local package missing=()
  for package; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
      grep -x installed >/dev/null || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing ${missing[*]}"
  # One unreachable source should not stop an install from the others.
  as_root apt-get update -qq || say "Some package lists could not be updated"
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}"
}

# use_test_python [MORE_REQUIREMENTS...]: puts a Python with the pinned test and lint packages first
# on the PATH.
# shellcheck disable=SC2120
use_test_python() {
  local venv files=(tests/requirements.txt "$@")
  venv=$CACHE/venv-$(cat "${files[@]}" | sha256sum | cut -c1-12)
  install_packages python3 python3-venv ca-certificates
  mkdir -p "$CACHE"
  (
    flock 9
    [[ -e $venv/complete ]] && exit
    say "Installing Python packages into $venv"
    /usr/bin/python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet "${files[@]/#/--requirement=}"
    touch "$venv/complete"
  ) 9>"$venv.lock"
  PATH=$venv/bin:$PATH
}

# Puts prometheus and promtool on the PATH. Installing their package would also start a service.
use_prometheus() {
  local folder=$CACHE/prometheus
  mkdir -p "$folder"
  (
    flock 9
    cd "$folder"
    [[ -e complete ]] && exit
    say "Unpacking Prometheus into $folder"
    as_root apt-get update -qq || say "Some package lists could not be updated"
    apt-get download -qq "${PROMETHEUS[@]}"
    for package in *.deb; do dpkg --extract "$package" .; done
    touch complete
  ) 9>"$folder.lock"
  PATH=$folder/usr/bin:$PATH
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
  install_packages "${BUILD_PACKAGES[@]}"
  cmake -S . -B "$1" -G Ninja --log-level=WARNING -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
    -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=mold -DCMAKE_PROJECT_INCLUDE="$PWD/scripts/unity.cmake" \
    -DSENNIT_WERROR=ON "${@:2}"
}

# build FOLDER [TARGET...]: everything by default.
build() { ninja -C "$1" -j "$JOBS" "${@:2}"; }

# run_unit_tests FOLDER [CTEST_OPTION...]
run_unit_tests() {
  ctest --test-dir "$1" --parallel "$JOBS" --output-on-failure --no-tests=error \
    --timeout 1200 "${@:2}"
}
