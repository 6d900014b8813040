# shellcheck shell=bash
# Completes dppack and dpstats from their --help. Where it offers nothing, bash offers files.

_dpstats_complete() {
    local program=${1/#\~/$HOME} word=$2 before=$3 help commands options offers
    # Bash makes three words of --option=value.
    if [[ $word == = ]]; then
        word=
    elif [[ $before == = ]]; then
        before=${COMP_WORDS[COMP_CWORD - 2]}
    fi

    help=$("$program" --help 2>/dev/null) || return
    commands=$(sed -nE "/^$/q; s/^(Usage:)? +${program##*/} ([a-z]+)\b.*/\2/p" <<<"$help")
    if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$commands"; then
        help=$("$program" "${COMP_WORDS[1]}" --help)
    fi
    options=$(sed '1,/^$/d' <<<"$help" | grep '^ ')

    if [[ $word == -* ]]; then
        offers=$(grep -oE -- '--[a-z][a-z0-9-]*' <<<"$options")
    elif [[ $before =~ ^--[a-z0-9-]+$ ]]; then
        offers=$(sed -nE "s/^ +(-., )?$before ([a-z]+\|[a-z|]+).*/\2/p" <<<"$options" | tr '|' ' ')
    elif ((COMP_CWORD == 1)); then
        offers=$commands
    fi
    mapfile -t COMPREPLY < <(compgen -W "${offers-}" -- "$word" | sort -u)
    if ((COMP_CWORD == 1 && ${#COMPREPLY[@]})); then # data may stand in the place of a command
        compopt -o filenames 2>/dev/null
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$word")
    fi
}

complete -o bashdefault -o default -F _dpstats_complete dppack dpstats
