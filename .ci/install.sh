# shellcheck shell=bash
# Sourced from the repository's root: installs tools for the checks, all but Debian's into the build folder.

build=$(realpath -m "${CARGO_TARGET_DIR:-target}")
tools=$build/tools
export PATH=$tools/python/bin:$tools/node_modules/.bin:$PATH NODE_PATH=$tools/node_modules

# debian PACKAGE COMMAND...: installs PACKAGE unless COMMAND already works.
debian() {
  local package=$1
  shift
  "$@" >/dev/null 2>&1 && return
  if ((EUID != 0)); then
    echo "Please install $package." >&2
    return 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$package"
}

python_packages() {
  debian python3-venv python3 -c 'import ensurepip'
  [[ -x $tools/python/bin/pip ]] || python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check "$@"
}

node_packages() {
  debian npm npm --version
  npm install --prefix "$tools" --loglevel error --no-audit --no-fund --ignore-scripts --save-exact "$@"
}
