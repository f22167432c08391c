# Completes lungo's verbs and flags, as its own help lists them, and otherwise file names.

_lungo() {
  local word=${COMP_WORDS[COMP_CWORD]} choices=
  if ((COMP_CWORD == 1)); then
    choices=$("$1" --help 2>/dev/null | sed -n 's/^  \([a-z_]*\) .*/\1/p')
  elif [[ $word == -* ]]; then
    choices=$("$1" help "${COMP_WORDS[1]}" 2>/dev/null | sed -n 's/^  \(--[a-z0-9_]*\) .*/\1/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _lungo lungo
