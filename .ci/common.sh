# What the stages of CI share.
# shellcheck shell=bash
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/common.sh"

if [[ -z ${SENNIT_TEST_DATA:-} && -d ../shared ]]; then
  SENNIT_TEST_DATA=$(realpath ../shared)
  export SENNIT_TEST_DATA
fi

# project_files PATTERN...: tracked and new files, each followed by a NUL.
project_files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

# configure_checked FOLDER COMPILER_FLAGS [CMAKE_OPTION...]: a quick build with assertions on.
# The prefix map keeps the checkout's path out of __FILE__, so that ccache hits in another checkout.
configure_checked() {
  configure "$1" -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG="$2 -ffile-prefix-map=$PWD=." \
    "${@:3}"
}

# run_clang_tidy FOLDER [PATTERN]: lints a configured build, after generating its protocol headers.
run_clang_tidy() {
  local headers
  install_packages clang-19 clang-tidy-19 libclang-19-dev llvm-19-dev python3
  mapfile -t headers < <(ninja -C "$1" -t targets all | grep -oP '^[^/][^:]*\.pb\.h(?=:)')
  build "$1" "${headers[@]}"
  /usr/bin/python3 .ci/clang_tidy.py --cache "$CACHE/clang-tidy" --jobs "$JOBS" "$@"
}

# Debian's arm64 libraries, unpacked apart because some cannot be installed beside their twins.
make_sysroot() {
  local partial link
  say "Unpacking arm64 libraries into $1"
  mkdir -p "$CACHE"
  partial=$(mktemp --directory "$1.XXXXXX")
  as_root mmdebstrap --quiet --variant=extract --architectures=arm64 --include="$2" bookworm - |
    tar --extract --directory "$partial" --exclude=./dev
  find "$partial/usr/lib" -type l -lname '/*' | while read -r link; do
    ln --symbolic --relative --force --no-dereference "$partial$(readlink "$link")" "$link"
  done
  mv --no-target-directory "$partial" "$1"
}

# configure_aarch64 FOLDER LIBRARIES [CMAKE_OPTION...]: a cross build, which sets SENNIT_SYSROOT.
configure_aarch64() {
  local libraries="libc6-dev libstdc++-12-dev $2"
  install_packages g++-aarch64-linux-gnu qemu-user mmdebstrap
  SENNIT_SYSROOT=$CACHE/sysroot-$(sha256sum <<<"$libraries" | cut -c1-12)
  export SENNIT_SYSROOT
  [[ -d $SENNIT_SYSROOT ]] || make_sysroot "$SENNIT_SYSROOT" "$libraries"
  # The cross compiler does not find mold, so this build links with its own linker.
  configure_checked "$1" -O1 --toolchain "$PWD/.ci/aarch64.cmake" -DCMAKE_EXE_LINKER_FLAGS= "${@:3}"
}
