#!/usr/bin/env bash
# bundle.sh BUILD FOLDER [MODULE...]: installs a build in FOLDER, with every library that it needs but
# libc's, cuDNN and cuBLAS. It leaves out each MODULE, and MPI, which must be the machine's own.
set -euo pipefail
readonly build=$1 root=$2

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

cmake --install "$build" --prefix "$root" --strip >/dev/null
for module in mpi "${@:3}"; do rm -f "$root/lib/liblungo_$module.so"; done
while read -r name _ path _; do
  [[ $path == /* && $path != "$root"/* && ! $name =~ $of_libc && ! $name =~ $of_nvidia ]] || continue
  cp --dereference "$path" "$root/lib/$name"
  copy_notice "$path"
done < <(ldd "$root/bin/lungo" "$root"/lib/*.so | grep ' => ' | sort --unique --key=1,1)

# The loader, not the shell, expands $ORIGIN. NVIDIA's runtime may be passed on only unchanged.
# shellcheck disable=SC2016
{
  find "$root/lib" -maxdepth 1 -name '*.so*' ! -name 'libcudart.*' \
    -exec patchelf --set-rpath '$ORIGIN' {} +
  patchelf --set-rpath '$ORIGIN/../lib' "$root/bin/lungo"
  if [[ -e $root/lib/liblungo_cuda.so ]]; then
    patchelf --set-rpath '$ORIGIN:/usr/local/cuda/lib64' "$root/lib/liblungo_cuda.so"
  fi
}
