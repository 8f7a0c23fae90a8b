# shellcheck shell=bash
# Sourced by each script here: gives it an empty $folder, and `become`. The variables come from ../compare.
set -euo pipefail
: "${SCRATCH:?run benchmarks/compare}" "${PORT:?}" "${PEERS:?}" "${TLS:?}"
folder=$SCRATCH/$(basename "$0")
rm -rf "$folder" && mkdir -p "$folder"
ulimit -n "$(ulimit -Hn)"

# become COMMAND...: turns into the broker, on the cores in $CORES. It ends when the generator does.
become() {
  exec setpriv --pdeathsig KILL taskset -c "${CORES:-0}" "$@" >>"$folder.log" 2>&1
}
