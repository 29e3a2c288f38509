# Sourced by the other scripts: `use_environment DIRECTORY EXTRAS` makes a virtual environment in
# the checkout, or reuses it while pyproject.toml is unchanged, and puts it first on the PATH.
use_environment() {
    local environment="$root/$1"
    if ! cmp -s "$root/pyproject.toml" "$environment/installed.toml"; then
        echo "Setting up $environment (once)..." >&2
        (cd "$root" && "${PYTHON:-python3}" -m venv --clear "$environment") # by .python-version
        if ! "$environment/bin/python" -m pip install --editable "$root[$2]" \
            >"$environment/install.log" 2>&1; then
            cat "$environment/install.log" >&2
            exit 1
        fi
        cp "$root/pyproject.toml" "$environment/installed.toml"
    fi
    export PATH="$environment/bin:$PATH"
}
