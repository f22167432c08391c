#!/usr/bin/env bash
# check_kernels.sh [ccache] nvcc ARGUMENT...
#
# Runs nvcc, and fails if a kernel reaches code or data that only the host has. nvcc says nothing of
# that within a constexpr function: it puts a null pointer in its place. But it leaves the kernels
# behind as C, in which such a name is undeclared.
set -euo pipefail

# Beneath ccache, so that it keeps only what has passed.
if [[ ${1##*/} == ccache ]]; then
  PATH=$(dirname "$0"):$PATH CCACHE_PREFIX=$(basename "$0") CCACHE_EXTRAFILES=$0 exec "$@"
fi

kept=$(mktemp -d)
trap 'rm -rf "$kept"' EXIT
"$@" --keep --keep-dir "$kept"
translations=("$kept"/*.gpu)
sources=("$kept"/*.cpp1.ii)
[[ " $* " != *" -E "* ]] || exit 0 # ccache preprocesses first.

# Every constexpr function is there. This leaves out those that no kernel calls, and moves those of
# the standard library to the line of the function that has called into it.
reached_by_kernels() {
  awk '
    function reach(name, caller,   count, names, i) {
      if (!(name in body) || (name in reached)) return
      reached[name] = 1
      count = split(body[name], names, /[^A-Za-z0-9_]+/)
      if (start[name] ~ /\/c\+\+\//) {
        gsub(/(^|\n)#[^\n]*/, "", body[name])
        gsub(/\n/, " ", body[name])
        body[name] = start[caller] "\n" body[name]
      } else {
        caller = name
      }
      for (i = 1; i <= count; ++i) reach(names[i], caller)
    }
    /^#include/ { next }
    /__global__/ { has_kernels = 1 }
    !inside && /^___device__|__global__/ && !/; *$/ {
      inside = match($0, /_Z[A-Za-z0-9_]*\(/) ? substr($0, RSTART, RLENGTH - 1) : NR
      order[++functions] = inside
      kernels += is_kernel[inside] = /__global__/
      start[inside] = place
      body[inside] = place "\n"
    }
    /^# [0-9]+ "/ { place = $0 }
    !inside { print; next }
    { body[inside] = body[inside] $0 "\n" }
    /}}$/ { inside = "" }
    END {
      if (has_kernels && !kernels) exit 1
      for (name in is_kernel) if (is_kernel[name]) reach(name, name)
      for (i = 1; i <= functions; ++i) if (order[i] in reached) print body[order[i]]
    }' "$1"
}

# As lines of a place and a name. What else gcc has against nvcc's dialect does not matter.
undeclared_names() {
  local place='^([^:]+:[0-9]+):[0-9]+: [a-z]+: '
  { LC_ALL=C gcc -x c -std=gnu11 -fsyntax-only -fno-builtin -Wsystem-headers -D__CUDABE__ '-D___device__(...)=' \
    -D__device__= -D__global__= -D__var_used__= '-D__val_param(name)=name' '-D__copy_param(...)=' \
    '-D__launch_bounds__(...)=' -D__shared__= -D__constant__= -D__inline__=static - 2>&1 || true; } |
    sed -nE -e "s/$place'(\w+)' undeclared.*/\1 \2/p" \
      -e "s/${place}implicit declaration of function '(\w+)'.*/\1 \2/p"
}

is_on_the_gpu() {
  case $1 in
    __throw* | __rethrow | __cxa_*) return 1 ;;
    __* | threadIdx | blockIdx | blockDim | gridDim | warpSize) return 0 ;;
    # The built-ins of gcc's that nvcc has too. It drops their prefix, and that of those it lacks.
    unreachable | expect | popcount* | clz*) return 0 ;;
    # Empty objects of the standard library's, which are passed around and never read.
    _ZNSt6ranges*__cust*E | _ZSt*in_place* | _ZSt7nullopt) return 0 ;;
    _Z*) return 1 ;;
    *) grep -Eq "\(\(device\)\).*[ *]$1 *\(" "${sources[0]}" ;;
  esac
}

# The last function is always at fault, so that a check which has stopped working does not pass.
faults_in() {
  { reached_by_kernels "$1" && printf '# 1 "canary"\nvoid canary(void) { _Z6canaryv(); }\n'; } |
    undeclared_names | sort -u
}

status=0
for translation in "${translations[@]}"; do
  faults=$(faults_in "$translation") || faults=
  if ! grep -qx 'canary:1 _Z6canaryv' <<<"$faults"; then
    echo "error: cannot check the kernels that $1 has made; that takes awk, gcc and c++filt" >&2
    exit 1
  fi
  while read -r found; do
    if [[ $found == canary:* ]] || is_on_the_gpu "${found##* }"; then continue; fi
    name=$(c++filt "${found##* }")
    echo "${found% *}: error: a kernel reaches \`${name#_INTERNAL_*::}\`, which only the host has" >&2
    status=1
  done <<<"$faults"
done
((status == 0)) || echo "help: mark a function LUNGO_KERNEL, pass data as an argument, and write a standard algorithm as a loop" >&2
exit "$status"
