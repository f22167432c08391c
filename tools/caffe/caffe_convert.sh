# What convert_imageset and convert_annoset share. Source it.
# shellcheck shell=bash disable=SC2034

# shellcheck source=tools/caffe/caffe_flags.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/caffe_flags.sh"
readonly switches_of_both="gray shuffle check_size encoded overwrite"
readonly flags_of_both="backend resize_width resize_height encode_type"

# convert_list OPTION...: runs `lungo convert` on the arguments that read_flags found.
convert_list() {
  ((${#arguments[@]} == 3)) || bad_usage "it takes three arguments"
  [[ ${flag[backend]:-lmdb} == lmdb ]] || echo "warning: writing an LMDB, which is all that Lungo reads" >&2

  # Caffe too goes on past an image that it cannot read.
  local options=("$@" --skip_bad --json) changes=() size encoding result
  [[ -z ${arguments[0]} ]] || options+=("--root=${arguments[0]}")
  if is_on gray; then changes+=(--gray); fi
  size=${flag[resize_width]:-0}x${flag[resize_height]:-0}
  if [[ $size != 0x0 ]]; then
    [[ $size != 0x* && $size != *x0 ]] || bad_usage "give both -resize_width and -resize_height"
    changes+=("--resize=$size")
  fi
  if is_on overwrite; then options+=(--overwrite); fi
  if is_on shuffle; then options+=(--shuffle); fi
  encoding=${flag[encode_type]:-}
  encoding=${encoding#.}
  if [[ -z $encoding ]] && is_on encoded; then
    encoding=original
    if ((${#changes[@]} > 0)); then
      encoding=png
      if grep -qiE '\.jpe?g[[:space:]]' "${arguments[1]}"; then encoding=jpg; fi
    fi
  fi

  result=$(run_lungo convert "${options[@]}" "${changes[@]}" "--encode=${encoding:-raw}" -- "${arguments[@]:1}")
  if is_on check_size && [[ $result == *'"shape":null'* ]]; then
    echo "error: the images in \`${arguments[2]}\` differ in size" >&2
    echo "help: run again with -resize_width, -resize_height and -overwrite" >&2
    exit 1
  fi
  [[ $result =~ \"records\":([0-9]+) ]] && echo "Processed ${BASH_REMATCH[1]} files." >&2
}
