# shellcheck shell=bash
# Completion for lull. Commands, options and suites come from the tool's own --help.

# Prints the first word of each line under the heading $1.
_lull_listed() {
    sed -n "/^$1:\$/,/^\$/s/^  \([a-z][a-z-]*\) .*/\1/p"
}

# Prints each option, with a trailing = if it takes a value.
_lull_options() {
    sed -En 's/^ +((-[a-z]), )?(--[a-z-]+)( [A-Z]+)?.*/\2\4\n\3\4/p' | sed -n 's/ [A-Z]*$/=/; /^-/p'
}

# Bash makes three words of --option=value, and just after the sign the current word is the sign.
_lull_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]#=}")
}

_lull() {
    local tool=${COMP_WORDS[0]} command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]}
    local help options option index
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        _lull_offer -W "$("$tool" --help 2>/dev/null | _lull_listed Commands) --help --version"
        return
    fi
    help=$("$tool" help "$command" 2>/dev/null) || return 0
    options=$'\n'$(_lull_options <<<"$help")$'\n'

    # An empty reply lets bash complete a file's name.
    for ((index = 2; index < COMP_CWORD; index++)); do
        if [[ $options == *$'\n'"${COMP_WORDS[index]}="$'\n'* ]]; then
            option=${COMP_WORDS[index]}
            [[ ${COMP_WORDS[index + 1]} != = ]] || ((++index))
            ((++index >= COMP_CWORD)) || continue
            [[ $option != --bind ]] || _lull_offer -W 'none core cpu'
            return 0
        elif [[ ${COMP_WORDS[index]} == --compare && $word != -* ]]; then
            return 0
        elif [[ ${COMP_WORDS[index]} != -* && $command == @(run|exec) ]]; then
            return 0
        fi
    done
    if [[ $word == -* ]]; then
        _lull_offer -W "${options//=/}"
    elif [[ $command == bench ]]; then
        _lull_offer -W "$(_lull_listed Suites <<<"$help")"
    elif [[ $command == @(run|exec) ]]; then
        _lull_offer -c
    fi
}

complete -o bashdefault -o default -o filenames -F _lull lull
