# Tab completion for teardown in bash.
_teardown_completion() {
    local type value help
    COMPREPLY=()
    while IFS=$'\t' read -r type value help; do
        case $type in
            plain) COMPREPLY+=("$value") ;;
            stem) COMPREPLY+=("$value"); compopt -o nospace ;;
            file) compopt -o default ;;
            dir) compopt -o dirnames ;;
        esac
    done < <(env _TEARDOWN_COMPLETE=bash_complete TYPED="${COMP_LINE:0:COMP_POINT}" \
        REPLACED="$2" "${1/#\~\//$HOME/}" 2>/dev/null)
    return 0
}

complete -F _teardown_completion teardown kubectl-teardown
