#!/usr/bin/env bash
# Installs the last commit in each of the named ways, outside the checkout, and runs a pipeline.
#
#   static    cmake --install, then find_package
#   shared    The same with BUILD_SHARED_LIBS, and a check of what is exported
#   deb       That build, through cpack
#   clang     FetchContent, with clang++ and without CUDA
#   cuda12    FetchContent, with the toolkit at $CUDA12, or else conda-forge's through micromamba
#   pip       pip install git+file://...
#   sdist     pip install of the sdist that ./run wheel has made
#   bookworm  The README's two commands, in a new Debian 12. It needs root and debootstrap
#   trixie    The same in Debian 13
#
# wheels, old_system and beside_frameworks are the checks of wheels.sh, on what ./run wheel has made.
#
# Work is kept in $HEADRACE_SCRATCH if that is set, and is otherwise removed.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/../..")
commit=$(git -C "$checkout" rev-parse HEAD)
scratch=${HEADRACE_SCRATCH:-$(mktemp -d)}
[[ -n ${HEADRACE_SCRATCH:-} ]] || trap 'rm -rf --one-file-system "$scratch"' EXIT
mkdir -p "$scratch"
cd "$scratch"
export CMAKE_GENERATOR=Ninja CMAKE_CXX_COMPILER_LAUNCHER=ccache

fail() {
  echo "check.sh: $*" >&2
  exit 1
}

clone_to() {
  git init --quiet "$1"
  git -C "$1" fetch --quiet "$checkout" HEAD
  git -C "$1" checkout --quiet -B checked "$commit"
}

clone_to source
tests=$scratch/source/tests/install

# build_library SHARED
build_library() {
  cmake -S source -B library --log-level=WARNING -DBUILD_SHARED_LIBS="$1" \
    -DHEADRACE_TRAINER=OFF -DHEADRACE_TESTS=OFF -DHEADRACE_BENCHMARKS=OFF
  cmake --build library
}

# install_and_use NAME: the files are moved once installed, as a package's are.
install_and_use() {
  rm -rf "$1" "use-$1"
  cmake --install library --prefix unmoved >/dev/null
  mv unmoved "$1"
  ! grep -rF "$scratch" "$1"/lib*/cmake || fail "the installed files refer to the build"
  "$tests/use.sh" "$scratch/$1" "use-$1"
}

static() {
  build_library OFF
  install_and_use static
  TIMEFORMAT='headrace.h compiles in %U s, and %S s in the kernel'
  time g++ -std=c++20 -O2 -Istatic/include -c -x c++ -o /dev/null - <<<'#include <headrace/headrace.h>'
}

shared() {
  build_library ON
  install_and_use shared
  # Each class or function that a symbol belongs to must be in the headers, and none is internal.
  local symbols name
  symbols=$(nm --dynamic --defined-only --demangle --format=just-symbols shared/lib*/libheadrace.so |
    sed -E 's/^(typeinfo|typeinfo name|vtable) for //; s/[(<[].*//' | sort -u)
  ! grep -v '^headrace::' <<<"$symbols" || fail "those are exported, and are not Headrace's"
  ! grep -E '::(internal|cuda)::' <<<"$symbols" || fail "those are exported, and are internal"
  while read -r name; do
    grep -qrw "$name" shared/include || fail "$name is exported, and is in no header"
  done < <(grep -oE '\w+' <<<"$symbols" | sort -u)
}

deb() {
  build_library ON
  rm -rf packages unpacked use-deb
  cpack --config library/CPackConfig.cmake -B packages
  dpkg-deb --field packages/*.deb Depends | grep libtbb || fail "the package lacks its dependencies"
  apt-get install --simulate ./packages/*.deb >/dev/null
  dpkg-deb --extract packages/*.deb unpacked
  "$tests/use.sh" "$scratch/unpacked/usr" use-deb
}

# fetch NAME ANSWER OPTION...: ANSWER is a pattern for what the program says of a GPU.
fetch() {
  cmake -S "$tests/fetched" -B "$1" --log-level=WARNING \
    -Dheadrace_url="file://$scratch/source" -Dheadrace_commit="$commit" "${@:3}"
  cmake --build "$1"
  (cd "$1" && ./my_trainer) | grep -P "$2"
  grep -q pipeline.cc "$1/compile_commands.json" || fail "there is no command to check for flags"
  ! grep -E '"command".* -(W|f|D|O|isystem|I\S*/src )' "$1/compile_commands.json" ||
    fail "Headrace has passed on those flags"
  cmake --install "$1" --prefix "$1/prefix" >/dev/null
  [[ ! -e $1/prefix ]] || fail "Headrace has added to the project's installation"
}

clang() {
  fetch clang 'built without CUDA' -DCMAKE_CXX_COMPILER="${CLANG:-clang++-22}" -DHEADRACE_WERROR=ON \
    -DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON
}

cuda12() {
  local toolkit=${CUDA12:-$scratch/cuda12}
  [[ -x $toolkit/bin/nvcc ]] || micromamba create --yes --quiet --prefix "$toolkit" --channel conda-forge \
    cuda-version=12.4 cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static cuda-nvtx-dev
  fetch fetched-cuda12 'cannot use (?!.*built without)' -DCUDAToolkit_ROOT="$toolkit" -DHEADRACE_WERROR=ON
  grep -rq 'CMAKE_CUDA_COMPILER_VERSION "12\.' fetched-cuda12/CMakeFiles || fail "that was not CUDA 12"
}

# use_from_python ENVIRONMENT REQUIREMENT
use_from_python() {
  [[ -e use-static/rows.tfrecord ]] || static
  python3 -m venv --clear "$1"
  "$1/bin/pip" install --quiet "$2"
  (cd use-static && "../$1/bin/python" "$tests/pipeline.py")
}

pip() { use_from_python from-git "git+file://$scratch/source@$commit"; }

sdist() { use_from_python from-sdist "$checkout"/build/wheels/*.tar.gz; }

# debian SUITE
debian() {
  local root=$1
  [[ -e $root/etc/debian_version ]] || debootstrap --variant=minbase "$1" "$root" >/dev/null
  # At the checkout's own path, so that the host's ccache serves it.
  clone_to "$root$checkout"
  local cache file
  cache=$(ccache --get-config cache_dir)
  for file in /etc/hosts /etc/resolv.conf ${PIP_CERT:+"$PIP_CERT"}; do
    install -D -m 644 "$file" "$root/host$file"
  done
  cp "$root"/host/etc/{hosts,resolv.conf} "$root/etc"
  mkdir -p "$root/ccache"
  # shellcheck disable=SC2016
  env --chdir="$root" unshare --mount --pid --fork sh -ec '
    mount -t proc proc proc
    for folder in dev sys; do mount --rbind /$folder $folder; done
    mount --bind "$0" ccache
    exec chroot . "$@"' "$cache" \
    env -i --chdir="$checkout" PATH=/usr/sbin:/usr/bin HOME=/root CCACHE_DIR=/ccache ${CI:+"CI=$CI"} \
    ${PIP_CERT:+"PIP_CERT=/host$PIP_CERT"} sh -c './run demo && ./run test'
}

(($#)) || set -- static shared deb clang cuda12 pip sdist wheels old_system beside_frameworks bookworm trixie
for way; do
  case $way in
    static | shared | deb | clang | cuda12 | pip | sdist) "$way" ;;
    wheels | old_system | beside_frameworks) "$checkout/tests/install/wheels.sh" "$way" ;;
    bookworm | trixie) debian "$way" ;;
    *) fail "there is no way called \"$way\"; the top of this file lists them" ;;
  esac
  echo "check.sh: $way passed"
done
