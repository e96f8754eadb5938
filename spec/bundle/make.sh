#!/usr/bin/env bash
# make.sh BUILD FOLDER gathers in a new folder all that gpu-check needs, but for the C library and NVIDIA's software.
set -euo pipefail
shopt -s extglob
build=$1 bundle=$2
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

# take FILE TARGET copies another project's file or folder, and its licence where Debian has installed one.
take() {
  local package
  cp -rL "$1" "$2"
  package=$(dpkg-query -S "$(realpath "$1")" "$1" 2>/dev/null | sed -n '1s/[:,].*//p') || true
  [[ ! -f /usr/share/doc/$package/copyright ]] || cp "/usr/share/doc/$package/copyright" "$bundle/licences/$package"
}

# A run path, unlike LD_LIBRARY_PATH, leaves the target's own compilers and shell with their own libraries.
take_program() {
  local library
  strip -o "$bundle/$1" "$build/$1"
  patchelf --force-rpath --set-rpath '$ORIGIN/lib' "$bundle/$1"
  for library in $(ldd "$build/$1" | awk '$3 ~ /^\// { print $3 }'); do
    [[ $library == */lib@(c|m|dl|rt|pthread).so.* ]] || take "$library" "$bundle/lib/"
  done
}

# A Lua package is NAME.lua, NAME.so or a folder, in any of the places that `require` searches. The first place wins.
take_package() {
  local place file
  for place in "${places[@]}"; do
    for file in "$place/$1"{,.lua,.so}; do [[ ! -e $file ]] || take "$file" "$bundle/lua/"; done
  done
}

mapfile -t places < <("$build/kparlua" -e 'print(package.path .. ";" .. package.cpath)' | tr ';' '\n' |
  sed -n 's|^\(/.*\)/?.*|\1|p' | uniq | tac)
mkdir -p "$bundle"/{kpar,lib,lua,licences}
for program in kparlua gpu_bench gpu_ptx; do take_program "$program"; done
for module in kpar/{fft,cufft}.so; do # kparlua itself has the library's functions
  strip -o "$bundle/$module" "$build/$module"
  patchelf --remove-rpath --remove-needed libkpar.so.0 "$bundle/$module"
done
sleef=$(sed -n 's/^SLEEF_LIBRARY:FILEPATH=//p' "$build/CMakeCache.txt") # kernels link it, on x86-64
if [[ $sleef ]]; then
  take "$sleef" "$bundle/lib/"
  mkdir "$bundle/lib/link" && ln -s "../${sleef##*/}" "$bundle/lib/link/" # the linker must not see the other libraries
fi
for package in busted cliargs dkjson lfs luassert mediator pl say system term; do take_package "$package"; done
cp -r README.md docs scripts spec/bundle/gpu-check "$bundle"
cp -r --parents spec/{language,support,gpu,c/random_body_spec.lua,fft/*.lua,memory/view_movement_spec.lua} "$bundle"
cp .busted "$bundle"
