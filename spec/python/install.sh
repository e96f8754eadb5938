#!/usr/bin/env bash
# Installs the Python package as users do, in fresh environments outside the checkout, and runs pytest there.
#   install.sh [PYTEST OPTIONS]
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
folder=$(mktemp -d)
trap 'wait; rm -rf "$folder"' EXIT
cd "$folder"
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1
unset PYTHONDONTWRITEBYTECODE # or each process of the tests would compile NumPy anew

# pip_in ENVIRONMENT ARGS. The environments have no pip of their own, which would take seconds to add.
pip_in() { python3 -m pip --python "$1/bin/python" "${@:2}"; }

# Makes a repository of the working tree as it is now, and prints its commit.
snapshot() {
  local git=(git --git-dir="$1/.git" --work-tree="$root" -c user.name=test -c user.email=test@localhost)
  git init -q "$1"
  "${git[@]}" add -A "$root"
  "${git[@]}" commit -q --no-gpg-sign -m snapshot
  "${git[@]}" rev-parse HEAD
}

python3 -m venv --without-pip from-git
python3 -m venv --without-pip from-wheel
pip_in from-wheel install --no-compile pytest scipy nbclient ipykernel &
tools=$!

# The package is compiled once, and without optimisation: pip keeps the wheel that it has built from a commit.
url="git+file://$folder/source@$(snapshot "$folder/source")#subdirectory=lua/python"
export SKBUILD_CMAKE_BUILD_TYPE=Debug SKBUILD_CMAKE_DEFINE="CMAKE_C_FLAGS_DEBUG=-O0;CMAKE_CXX_FLAGS_DEBUG=-O0"
pip_in from-git install --no-compile --cache-dir "$folder/pip" "$url"
pip_in from-git wheel --no-deps --cache-dir "$folder/pip" "$url"
wait "$tools"
rm -rf source
pip_in from-wheel install --no-index kparlua-*.whl

export KPAR_CACHE_DIR=$folder/cache PYTHONPYCACHEPREFIX=$folder/bytecode OMP_WAIT_POLICY=passive
KPAR_TEST_PYTHON_FROM_GIT=$folder/from-git/bin/python \
  from-wheel/bin/python -m pytest -q -p no:cacheprovider --basetemp="$folder/tests" "$root/spec/python" "$@"
