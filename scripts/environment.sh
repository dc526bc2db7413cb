# Sourced by the other scripts, once they are in the repository's root.

# Runs its arguments with the first Python that is recent enough.
recent_python() {
    for python in ${PYTHON:+"$PYTHON"} python3 python3.13 python3.12 python3.11 python3.14 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$python" "$@"
            return
        fi
    done
    echo "fastmle needs Python 3.11 or later; install it, or set PYTHON to its path" >&2
    return 1
}

# Installs the checkout in .venv, with the extra $1 if given, unless that was done for this folder and pyproject.toml.
install_in_venv() {
    stamp=".venv/installed${1:+-$1}"
    wanted=$(pwd -P && cat pyproject.toml)
    if [ -x .venv/bin/python ] && [ -f "$stamp" ] && [ "$(cat "$stamp")" = "$wanted" ]; then
        return
    fi
    echo "Installing fastmle${1:+[$1]} in $PWD/.venv" >&2
    .venv/bin/python -c 'import pip' 2>/dev/null || recent_python -m venv --clear .venv
    .venv/bin/python -m pip install --quiet --disable-pip-version-check --editable ".${1:+[$1]}" >&2
    printf '%s\n' "$wanted" >"$stamp"
}
