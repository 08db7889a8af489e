# An offer is a kind (nothing, folders, files or program), then any words.
_wardfs_offer() {
	local kind=${1%% *} typed=$2
	mapfile -t COMPREPLY < <(compgen -W "${1#* }" -- "$typed")
	case $kind in
	folders) compopt -o dirnames ;;
	files) compopt -o default ;;
	esac
}

# The words from $1 on are another program's command line.
_wardfs_program() {
	if (($1 == COMP_CWORD)); then
		compopt -o filenames
		mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[COMP_CWORD]}")
	elif declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	else
		compopt -o default
	fi
}

_wardfs() {
	local typed=${COMP_WORDS[COMP_CWORD]} command="" options operands awaited="" ended="" word i
	local -A values

	_wardfs_describe ""
	for ((i = 1; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		# bash makes words of = and :, as in --allow-net=example.com:443.
		if [[ $word == [=:] ]]; then
			awaited=${awaited:-"nothing "}
		elif [[ $awaited ]]; then
			awaited=
		elif [[ ! $ended && $word == -- ]]; then
			ended=yes
		elif [[ ! $ended && $word == -* ]]; then
			awaited=${values[$word]-}
		elif [[ $operands == program* ]]; then
			_wardfs_program "$i"
			return
		elif _wardfs_describe "${command:+$command }$word"; then
			command=${command:+$command }$word
		fi
	done

	if [[ $awaited ]]; then
		_wardfs_offer "$awaited" "${typed#=}"
	elif [[ ! $ended && $typed == -* ]]; then
		_wardfs_offer "nothing $options" "$typed"
	elif [[ $operands == program* ]]; then
		_wardfs_program "$COMP_CWORD"
	else
		_wardfs_offer "$operands" "$typed"
	fi
}

complete -F _wardfs wardfs
