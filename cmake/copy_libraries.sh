#!/usr/bin/env bash
# copy_libraries.sh ROOT EXCEPT FILE...: copies into ROOT/lib every library that the files need, but
# libc's, cuDNN, cuBLAS and those whose names match EXCEPT. It prints their names.
set -euo pipefail
readonly root=$1 except=$2

readonly of_libc='^(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|resolv|util)\.so.*)$'
readonly of_nvidia='^lib(cuda|cudnn.*|cublas.*|nccl|nvrtc.*|nvJitLink)\.so'

# Their licences ask that their notices travel with them.
copy_notice() {
  local owner
  owner=$(dpkg-query --search "$(realpath "$1")" "*/${1##*/}" 2>/dev/null | sed -n '1s/[:,].*//p') || true
  if [[ -e /usr/share/doc/$owner/copyright ]]; then
    install -D -m 644 "/usr/share/doc/$owner/copyright" "$root/share/doc/$owner/copyright"
  fi
}

while read -r name _ path _; do
  [[ $path == /* && $path != "$root"/* && ! $name =~ $of_libc|$of_nvidia|$except ]] || continue
  cp --dereference "$path" "$root/lib/$name"
  copy_notice "$path"
  echo "$name"
done < <(ldd "${@:3}" | grep ' => ' | sort --unique --key=1,1)
