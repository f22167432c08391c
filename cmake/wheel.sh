#!/usr/bin/env bash
# wheel.sh WHEEL FOLDER: makes a manylinux wheel in FOLDER of one that pip has built, with every
# library that it needs. `wheel`, `auditwheel` and `patchelf` must be on the path.
set -euo pipefail
readonly plain=$1 out=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

wheel unpack --dest "$work" "$plain" >/dev/null
root=$(echo "$work"/*/lungo)
rm -f "$root/lib/liblungo_mpi.so" # MPI must be the machine's own.

if [[ -e $root/lib/liblungo_ffmpeg.so ]]; then
  key=$({ pkg-config --modversion libavcodec && cat cmake/small_ffmpeg.sh; } | sha256sum | cut -c-12)
  ffmpeg=${XDG_CACHE_HOME:-$HOME/.cache}/lungo/ffmpeg-$key
  [[ -e $ffmpeg/doc/README ]] || cmake/small_ffmpeg.sh "$ffmpeg"
  cp -r "$ffmpeg/doc" "$root/share/doc/ffmpeg"
  export LD_LIBRARY_PATH=$ffmpeg/lib
fi

# auditwheel alone would count on X11, which OpenCV links and a container lacks. The C++ library
# must be the one that the rest of the process has.
cmake/copy_libraries.sh "$root" '^lib(stdc\+\+|gcc_s)\.so' "$root"/*.so "$root"/lib/*.so >"$work/copied"
mapfile -t copied < <(grep -v '^libcudart\.' "$work/copied")
unset LD_LIBRARY_PATH
rm -rf "$root"/share/doc/lib{av*,swscale*} # The notices of the system's FFmpeg.

# A process has one library of each name, and Python's own OpenSSL may be another version. NVIDIA's
# runtime may be passed on only unchanged.
renames=()
for name in "${copied[@]}"; do
  own=${name/.so/-lungo.so}
  mv "$root/lib/$name" "$root/lib/$own"
  patchelf --set-soname "$own" "$root/lib/$own"
  renames+=(--replace-needed "$name" "$own")
done
# The loader, not the shell, expands $ORIGIN. Paths on this machine go.
# shellcheck disable=SC2016
while read -r file; do
  kept=$(patchelf --print-rpath "$file" | tr : '\n' | grep '^\$ORIGIN' | paste -sd:) || true
  patchelf "${renames[@]}" "$file"
  patchelf --set-rpath "${kept:-\$ORIGIN}" "$file"
done < <(find "$root" -name '*.so*' ! -name 'libcudart.*')

wheel pack --dest-dir "$work" "$(dirname "$root")" >/dev/null
auditwheel repair --wheel-dir "$out" --exclude 'libcudnn*' --exclude 'libcublas*' "$work"/*.whl
