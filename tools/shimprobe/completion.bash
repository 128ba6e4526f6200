# shellcheck shell=bash
_shimprobe() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command='' each choices
    for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        case $each in check | diff | run | selftest) command=${command:-$each} ;; esac
    done
    case $previous:$command:$word in
    --cuda:*) choices='10.0 10.1 10.2 11 12 13' ;;
    --cudnn:*) choices='7 8 9' ;;
    --system:*) choices='linux windows' ;;
    --root:*) mapfile -t COMPREPLY < <(compgen -d -- "$word"); return ;;
    --:run:*) mapfile -t COMPREPLY < <(compgen -c -- "$word"); return ;;
    run:run:*) choices='-- --print-env' ;;
    *:-*) choices='--json --verbose --cuda --cudnn --root --system --help --version' ;;
    *::*) choices='check diff run selftest' ;;
    *) return ;; # file names
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _shimprobe shimprobe
