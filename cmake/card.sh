#!/usr/bin/env bash
# card.sh BUILD FOLDER FASHION_MNIST TRAIN_SCENES TEST_SCENES: lays out in FOLDER what bench/card.py
# needs on another machine.
set -euo pipefail
readonly build=$1 root=$2
source=$(dirname "${BASH_SOURCE[0]}")/..

"$source/cmake/bundle.sh" "$build" "$root/lungo" fonts # The pack must stay small.
if [[ -e $build/lib/liblungo_tracer.so ]]; then
  patchelf --remove-rpath --output "$root/lungo/lib/liblungo_tracer.so" "$build/lib/liblungo_tracer.so"
fi
tar -C "$source" --exclude=__pycache__ -c bench | tar -C "$root" -x
ln -s lungo/share/lungo/models "$root/models"
ln -s bench/card.py "$root/run"

"$build/bin/lungo_scenes" "$3" "$root/scenes" "$4" "$5" >/dev/null
echo "The scenes are made of items from Zalando's Fashion-MNIST, under the MIT licence." >"$root/NOTICE"
