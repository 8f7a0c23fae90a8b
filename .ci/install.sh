# shellcheck shell=bash
# Sourced from the repository's root: installs tools for the checks, all but Debian's into the build folder.

build=$(realpath -m "${CARGO_TARGET_DIR:-target}")
tools=$build/tools
export CARGO_TARGET_DIR=$build PATH=$tools/python/bin:$tools/node_modules/.bin:$PATH NODE_PATH=$tools/node_modules
# The binary under test: this checkout's, unless DAEMON names another.
daemon=$(realpath -ms "${DAEMON:-$build/debug/crossmq}")

build_daemon() { [[ $daemon != "$build/debug/crossmq" ]] || cargo build --locked --package crossmq; }

# debian PACKAGE COMMAND...: installs PACKAGE unless COMMAND already works.
debian() {
  local package=$1
  shift
  "$@" >/dev/null 2>&1 && return
  if ((EUID != 0)); then
    echo "Please install $package." >&2
    return 1
  fi
  # A source that is down fails the update, though the package may well be in another one.
  [[ -v apt_is_updated ]] || apt-get update -qq || true
  apt_is_updated=
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "$package"
  # Bash remembers where it last found a command.
  hash -r
  "$@" >/dev/null
}

python_packages() {
  debian python3-venv python3 -c 'import ensurepip'
  [[ -x $tools/python/bin/pip ]] || python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install --quiet --disable-pip-version-check "$@"
}

# npm_install FOLDER PACKAGE...
npm_install() {
  debian npm npm --version
  # Debian 12 has Node 18, on which ESLint does not run.
  if ! node -e 'process.exit(+(parseInt(process.versions.node) < 20))' 2>/dev/null; then
    echo "Please install Node.js 20 or later." >&2
    return 1
  fi
  npm install --loglevel error --no-audit --no-fund --ignore-scripts --save-exact --prefix "$@"
}

node_packages() { npm_install "$tools" "$@"; }

# What the examples and tests/clients import.
client_libraries() {
  python_packages --requirement tests/clients/requirements.txt
  npm_install examples
  NODE_PATH+=:$PWD/examples/node_modules
  debian default-jdk-headless javac -version
  debian librabbitmq-client-java test -e /usr/share/java/amqp-client.jar
  export CLASSPATH=/usr/share/java/amqp-client.jar:/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-nop.jar
}
