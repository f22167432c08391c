# Reads a command line as Caffe's tools do. Source it.
# shellcheck shell=bash

lungo=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/lungo
declare -A flag=()
arguments=()

bad_usage() {
  printf 'error: %s\nusage: %s %s\n' "$1" "${0##*/}" "${usage:-}" >&2
  exit 2
}

# read_flags "SWITCH..." "FLAG_WITH_VALUE..." WORD...: fills `flag` and `arguments`.
read_flags() {
  local switches=" $1 logtostderr alsologtostderr colorlogtostderr log_prefix " name
  local valued=" $2 v vmodule minloglevel stderrthreshold log_dir logbufsecs "
  shift 2
  while (($# > 0)); do
    name=${1#-} name=${name#-} name=${name%%=*}
    if [[ $1 != -?* ]]; then
      arguments+=("$1")
    elif [[ $1 == *=* && $switches$valued == *" $name "* ]]; then
      flag[$name]=${1#*=}
    elif [[ $switches == *" $name "* ]]; then
      flag[$name]=true
    elif [[ $name == no* && $switches == *" ${name#no} "* ]]; then
      flag[${name#no}]=false
    elif [[ $valued == *" $name "* ]] && (($# > 1)); then
      flag[$name]=$2
      shift
    else
      bad_usage "\`$1\` is not a flag, or lacks its value"
    fi
    shift
  done
}

is_on() {
  local value=${flag[$1]:-false}
  [[ ${value,,} =~ ^(1|t|true|y|yes)$ ]]
}

run_lungo() { "$lungo" "$@"; }
