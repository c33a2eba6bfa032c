# shellcheck shell=bash
# Finds the tools that ./dev needs, and installs those that are missing.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/purser
conda_rust=1.96.0
wasm=wasm32-unknown-unknown

say() { printf '==> %s\n' "$*" >&2; }

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# Succeeds only if the packages got installed; asks for a password only at a terminal.
try_packages() {
  local as_root=()
  command -v apt-get >/dev/null || return 1
  if [ "$(id -u)" != 0 ]; then
    command -v sudo >/dev/null || return 1
    as_root=(sudo)
    [ -t 0 ] || as_root+=(--non-interactive)
  fi
  say "Installing with apt: $*"
  "${as_root[@]}" apt-get update -qq >&2 || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

install_packages() {
  try_packages "$@" ||
    fail "Could not install $*. As root, run: apt-get update && apt-get install $*"
}

# Needs no root. $1 names the folder in the cache.
try_conda() {
  local folder=$cache/$1
  shift
  command -v micromamba >/dev/null || return 1
  say "Installing from conda-forge into $folder: $*"
  mkdir -p "$cache"
  rm -rf "$folder"
  micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >&2 ||
    { rm -rf "$folder" && return 1; }
}

has_wasm() {
  local folder
  folder=$("${1:-rustc}" --print target-libdir --target $wasm 2>/dev/null) && [ -d "$folder" ]
}

need_rust() {
  command -v cargo >/dev/null || PATH=$PATH:$HOME/.cargo/bin
  command -v cc >/dev/null || install_packages gcc libc6-dev
  has_wasm && return
  if has_wasm "$cache/rust/bin/rustc" ||
    try_conda rust rust=$conda_rust rust-std-$wasm=$conda_rust; then
    PATH=$cache/rust/bin:$PATH
    return
  fi
  # Last, and with a limit: without the internet it hangs.
  say "Adding the $wasm target with rustup."
  timeout 180 rustup target add $wasm >&2 ||
    fail "Rust has no WebAssembly target. Run: rustup target add $wasm"
}

# Where `purser` looks too: $PURSER_POSTGRES_BIN, the PATH, then Debian's folders.
find_postgres() {
  local folder version
  for folder in "${PURSER_POSTGRES_BIN:-}" "$(dirname "$(realpath "$(command -v initdb || echo none)")")" \
    $(printf '%s\n' /usr/lib/postgresql/*/bin | sort -rV) "$cache/postgres/bin"; do
    [[ -x $folder/initdb && -x $folder/psql ]] || continue
    version=$("$folder/initdb" --version | grep -oE '[0-9]+' | head -n 1)
    if [ "$version" -ge 15 ]; then
      # shellcheck disable=SC2034 # database.sh reads it.
      postgres_bin=$folder
      # Debian's folders are left to `purser`, which picks the version that its data has.
      [[ $folder == /usr/lib/postgresql/* ]] || export PURSER_POSTGRES_BIN=$folder
      return
    fi
  done
  return 1
}

need_postgres() {
  find_postgres && return
  try_packages postgresql && find_postgres && return
  try_conda postgres 'postgresql>=15' && find_postgres && return
  fail "PostgreSQL 15 or later is missing. As root, run: apt-get update && apt-get install postgresql"
}

has_node() {
  command -v npm >/dev/null && node -e 'process.exit(parseInt(process.versions.node) < 18 ? 1 : 0)'
}

need_node_packages() {
  PATH=$PATH:$cache/node/bin
  has_node || try_packages nodejs npm || try_conda node nodejs || true
  has_node || fail "Node.js 18 or later is missing. As root, run: apt-get install nodejs npm"
  if ! cmp -s end2end/package-lock.json end2end/node_modules/.installed; then
    say "Installing the browser tests' packages."
    (cd end2end && npm ci --silent && cp package-lock.json node_modules/.installed)
  fi
}

need_linters() {
  command -v shellcheck >/dev/null && command -v luacheck >/dev/null &&
    [[ -x /usr/bin/flake8 && -x /usr/bin/mypy ]] && return
  install_packages shellcheck lua-check flake8 mypy
}

# Slurm is built against one or the other.
need_lua() {
  command -v lua5.1 >/dev/null && command -v lua5.4 >/dev/null && return
  install_packages lua5.1 lua5.4
}

need_browser() {
  if [ -z "${CHROMIUM:-}" ]; then
    command -v chromium >/dev/null || install_packages chromium fonts-dejavu-core
    CHROMIUM=$(command -v chromium)
  fi
  export CHROMIUM
  need_node_packages
}

# Installs a server for the tests, which start their own from a temporary folder. The system's is
# neither started nor left to start at boot, and a mail server that the machine has stays.
install_server() (
  if [ ! -e /usr/sbin/policy-rc.d ]; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
  fi
  try_packages --no-remove "$@" && update-rc.d "$1" disable
)

# Without root, the tests of those that are missing are skipped, except in CI.
need_servers() {
  [ "$(id -u)" = 0 ] || return 0
  local server helpers
  for server in "$@"; do
    [[ -x /usr/bin/$server || -x /usr/sbin/$server ]] && continue
    helpers=()
    if [ "$server" = glewlwyd ]; then
      # Otherwise its package sets up a database.
      debconf-set-selections <<<'glewlwyd glewlwyd/config_type select No configuration' || true
      helpers=(dbconfig-no-thanks)
    fi
    install_server "$server" "${helpers[@]}" || say "Could not install $server, which a test needs."
  done
}
