#!/usr/bin/env bash
# prove.sh BUNDLE [OPTIONS] runs a moved copy's gpu-check on cudasim, with nothing but PATH in the environment.
set -euo pipefail
folder=$(mktemp -d -t 'kparlua bundle.XXXXXX')
trap 'rm -rf "$folder"' EXIT
cp -r "$1" "$folder/moved"
cd /

fail() { echo "the bundle $*" >&2 && exit 1; }

(($(du -sm "$folder/moved" | cut -f1) < 30)) || fail "is 30 MB or more"
outside=$(ldd "$folder"/moved/{kparlua,gpu_bench,gpu_ptx,kpar/*.so} | grep '=>' | grep -vF "$folder" |
  grep -vE 'lib(c|m|dl|rt|pthread)\.so' || true)
[[ -z $outside ]] || fail "needs libraries that it does not hold: $outside"
env -i PATH="$PATH" "$folder/moved/gpu-check" --space cudasim "${@:2}"
