#!/usr/bin/env bash
# Installs kparlua in every way that the manual names, outside the checkout and under a temporary folder, and uses each.
# `./dev test-install` runs this with the build folder, which holds the packages.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$1
work=$(mktemp -d -t kparlua-install.XXXXXX)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset "${!LUA_@}" LD_LIBRARY_PATH
export KPAR_CACHE_DIR=$work/cache KPAR_SPACE=openmp OMP_WAIT_POLICY=passive
own_lua=(-DLUA_INCLUDE_DIR="$work/lua" -DLUA_LIBRARY="$work/lua/liblua.a")

# Changes that are not yet committed count too.
copy_checkout() {
  mkdir "$1"
  tar -C "$root" --anchored --exclude='./build*' --exclude=./.git -c . | tar -C "$1" -x
}

simulates() { "$1" "$root/scripts/embed/physics.lua" 2 | grep '2 |.*| mean 0.3333'; }

# build_example FOLDER [CMAKE OPTIONS]
build_example() {
  cp -r "$root/scripts/embed" "$1"
  cmake -S "$1" -B "$1/build" "${@:2}"
  cmake --build "$1/build"
  simulates "$1/build/simulation"
}

check_deb() {
  apt-get install --simulate --no-install-recommends "$build"/packages/kparlua*.deb
  dpkg-deb --extract "$build"/packages/kparlua_*.deb deb
  if dpkg-deb --field "$build"/packages/kparlua_*.deb Depends | grep mpi; then return 1; fi
  deb/usr/bin/kparlua deb/usr/share/kparlua/scripts/cg.lua
  deb/usr/bin/kparlua deb/usr/share/kparlua/scripts/spectral.lua --steps 8
  deb/usr/bin/kparlua -e 'kp.save("a.npz", {}) kp.save("a.h5", {})'
  # With the places that stock Lua searches by itself, moved under this folder.
  LUA_CPATH=$(lua5.4 -e 'print((package.cpath:gsub("/usr/", "deb/usr/")))') lua5.4 deb/usr/share/kparlua/scripts/cg.lua
}

check_tarball() {
  tar -xf "$build"/packages/kparlua*.tar.gz
  kparlua-*/bin/kparlua kparlua-*/share/kparlua/scripts/cg.lua
}

# The checks after this one use its tree.
check_moved_tree() {
  cmake --install "$build" --prefix "$work/installed"
  mv installed moved
  if grep -rIF -e "$work" -e "$root/" moved; then return 1; fi
  moved/bin/kparlua moved/share/kparlua/scripts/cg.lua
  LUA_CPATH=$(echo moved/lib*/lua/5.4)/?.so lua5.4 moved/share/kparlua/scripts/cg.lua
  OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self \
    moved/bin/kparlua moved/share/kparlua/scripts/heat_mpi.lua --size 9
  diff -r "$root/lua/api" moved/share/kparlua/definitions
}

check_man_page() {
  groff -man -ww -Tascii -P-cbou moved/share/man/man1/kparlua.1 >page 2>warnings
  diff /dev/null warnings
  moved/bin/kparlua --help | grep -oP '^  \K-\S*' | while read -r option; do grep -P -- "^ +$option( |$)" page; done
}

check_cmake_package() { build_example found -DCMAKE_PREFIX_PATH="$work/moved"; }

check_fortran() {
  cmake -S moved/share/kparlua/scripts/fortran -B plate -DCMAKE_PREFIX_PATH="$work/moved"
  cmake --build plate
  plate/plate moved/share/kparlua/scripts/fortran/relax.lua | grep '^step 4'
}

check_pkg_config_from_cxx() {
  local flags
  PKG_CONFIG_PATH=$(echo "$work"/moved/lib*/pkgconfig) && export PKG_CONFIG_PATH
  read -ra flags < <(pkg-config --cflags --libs kparlua lua5.4-c++) # whose errors are exceptions
  c++ -std=c++11 -Wall -Wextra -pedantic -Werror -o cxx_host -x c++ - "${flags[@]}" <<'END'
#include <kpar.h>
#include <lua.hpp>
#include <vector>

int main() {
  std::vector<double> cells(100, 1.0);
  const int64_t extent = 100;
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  const kpar_array array = {cells.data(), "f64", 1, &extent, nullptr, nullptr, 0};
  const char *problem = kpar_wrap(L, &array, nullptr, nullptr);
  if (!problem) {
    lua_setglobal(L, "x");
    if (!luaL_dostring(L, "require('kpar').parallel_for(#x, { x = x }, 'x(i) += y;')")) return 1;
    if (luaL_dostring(L, "require('kpar').parallel_for(#x, { x = x }, 'x(i) += i;')")) problem = lua_tostring(L, -1);
  }
  if (!problem) problem = kpar_sync(L, nullptr);
  if (problem) fprintf(stderr, "%s\n", problem);
  lua_close(L);
  return cells[99] == 100 ? 0 : 1;
}
END
  LD_LIBRARY_PATH=$(pkg-config --variable=libdir kparlua) ./cxx_host
}

check_luarocks() {
  copy_checkout rock
  (cd rock && luarocks --lua-version 5.4 --tree "$work/rocks" make)
  rm -rf rock
  eval "$(luarocks --lua-version 5.4 --tree "$work/rocks" path)"
  lua5.4 -e 'print(package.searchpath("kpar", package.cpath))' | grep -F "$work/rocks/"
  lua5.4 moved/share/kparlua/scripts/cg.lua
}

# One build has every unusual option: a static library without libpng, inside a project whose Lua has C++'s names.
check_git_url() {
  copy_checkout repository
  git -C repository init --initial-branch=main
  git -C repository add .
  git -C repository -c user.name=check -c user.email=check -c commit.gpgsign=false commit --message=Snapshot
  mkdir lua
  cp /usr/include/lua5.4/*.h lua
  sed -i 's/extern "C"/extern/' lua/luaconf.h
  cmake -S "$root/spec/project/host" -B fetched "${own_lua[@]}" -DKPARLUA_GIT="file://$work/repository" \
    -DKPAR_LUA_CXX=ON -DKPAR_PNG=OFF -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG=-O0 # which is quick to compile
  objcopy --redefine-syms=<(cut -d' ' -f3- fetched/_deps/kparlua-build/cxx_lua/names.h) \
    "$(cc -print-file-name=liblua5.4-c++.a)" lua/liblua.a
  if nm lua/liblua.a | grep -P ' T lua(L|open)?_'; then return 1; fi
  cmake --build fetched
  simulates fetched/example/simulation
  cmake --install fetched --prefix "$work/host"
  diff <(echo host/bin/host) <(find host ! -type d)
  if ldd host/bin/host | grep -e kpar -e png; then return 1; fi
  LUA_CPATH='fetched/_deps/kparlua-build/?.so' host/bin/host "$root/spec/project/host/script.lua"
}

check_static_package() {
  local flags
  cmake fetched -DKPAR_INSTALL=ON
  cmake --build fetched
  cmake --install fetched --prefix "$work/static"
  rm -rf fetched
  LUA_CPATH=$(echo static/lib*/lua/5.4)/?.so && export LUA_CPATH
  cmake -S "$root/spec/project/host" -B linked "${own_lua[@]}" -DCMAKE_PREFIX_PATH="$work/static"
  cmake --build linked
  linked/host "$root/spec/project/host/script.lua"
  read -ra flags < <(PKG_CONFIG_PATH=$(echo static/lib*/pkgconfig) pkg-config --cflags --libs kparlua)
  c++ -o static_host "$root/spec/project/host/host.cpp" -Ilua "${flags[@]}" lua/liblua.a '-Wl,--export-dynamic-symbol=_Z*lua*'
  ./static_host "$root/spec/project/host/script.lua"
}

# Each has a subshell of its own, outside any condition, where `set -e` would be ignored.
set +e
failures=0
for name in deb tarball moved_tree man_page cmake_package fortran pkg_config_from_cxx luarocks git_url static_package; do
  (
    set -ex
    "check_$name"
  ) &>log </dev/null
  status=$?
  if ((status == 0)); then echo "install, ${name//_/ }: ok"; else cat log && echo "install, ${name//_/ }: FAILED"; fi
  ((failures += status != 0))
done
exit $((failures > 0))
