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
  install_packages clang-19 clang-tidy-19 python3
  mapfile -t headers < <(ninja -C "$1" -t targets all | grep -oP '^[^/][^:]*\.pb\.h(?=:)')
  build "$1" "${headers[@]}"
  /usr/bin/python3 .ci/clang_tidy.py --cache "$CACHE/clang-tidy" --jobs "$JOBS" "$@"
}
