#!/usr/bin/env bash
# bundle.sh BUILD FOLDER [MODULE...]: installs a build in FOLDER, with every library that it needs but
# libc's, cuDNN and cuBLAS. It leaves out each MODULE, MPI, which must be the machine's own, and
# FFmpeg, whose 200 libraries the video module finds there too.
set -euo pipefail
readonly build=$1 root=$2

cmake --install "$build" --prefix "$root" --strip >/dev/null
for module in mpi "${@:3}"; do rm -f "$root/lib/liblungo_$module.so"; done
mapfile -t binaries < <(find "$root/bin/lungo" "$root"/lib/*.so ! -name liblungo_ffmpeg.so)
cmake/copy_libraries.sh "$root" '^$' "${binaries[@]}" >/dev/null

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
