# Tab completion for teardown in fish.
function _teardown_completion
    set -l program (commandline -opc | string match -rv '^\w+=')[1]
    set -l typed (commandline -pc | string collect)
    for line in (env _TEARDOWN_COMPLETE=fish_complete TYPED="$typed" \
            (string replace -r '^~/' $HOME/ -- $program) 2>/dev/null)
        set -l fields (string split -m 1 \t -- $line)
        switch $fields[1]
            case plain stem
                printf '%s\n' $fields[2]
            case file
                complete --do-complete "__teardown_any_file "(commandline -ct)
            case dir
                __fish_complete_directories
        end
    end
end

complete -c teardown -c kubectl-teardown --no-files --arguments '(_teardown_completion)'
