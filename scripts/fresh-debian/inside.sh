#!/usr/bin/env bash
# The checks of `run`, inside the new root.
set -Eeuo pipefail
trap 'echo "Failed at line $LINENO: $BASH_COMMAND" >&2; tail -n 20 /tmp/*.log >&2' ERR
export DEBIAN_FRONTEND=noninteractive
port=18080

step() { printf -- '--> %s\n' "$*"; }
install_with_apt() { apt-get install -y -qq --no-install-recommends "$@" >/tmp/apt.log 2>&1; }

# With what a login would give them, and Rust.
as() {
  local bundle=/etc/ssl/certs/ca-certificates.crt
  /usr/sbin/runuser -u "$1" -- env PATH="/opt/rust/bin:$PATH" SSL_CERT_FILE=$bundle NODE_EXTRA_CA_CERTS=$bundle "${@:2}"
}

# Runs a portal in the background, until it is ready.
start() {
  "$@" >/tmp/portal.log 2>&1 &
  local job=$!
  until curl -fso /dev/null "http://127.0.0.1:$port/readyz"; do
    kill -0 $job
    sleep 1
  done
}

stop() {
  kill "$(pgrep --exact purser)"
  wait
}

browse() { curl -fsS --location --cookie /tmp/cookies --cookie-jar /tmp/cookies -H "Origin: $url" "$@"; }
shows() { browse -o /tmp/page "$url$1" && grep -q -- "$2" /tmp/page; }

# $1 is the portal's public address, and the rest runs `purser`.
use_portal() {
  url=$1
  shift
  step "The first admin signs in, a file is imported, and the dashboards show it"
  browse -o /dev/null "$(grep -o "$url/welcome/.*" /tmp/portal.log)" \
    -d '_form=welcome&name=admin&password=a-long-enough-phrase&repeated_password=a-long-enough-phrase'
  "$@" import sacct /srv/jobs.txt --cluster hpc --timezone UTC
  shows /projects proj01
  shows '/projects/proj01?from=2025-03-01&to=2025-03-31' user01
  shows '/jobs?from=2025-03-01&to=2025-03-31' 1501
  shows / 'Sign out'
  shows "$(grep -om1 '/[^"]*/style.css' /tmp/page)" 'font-family'
  "$@" audit
}

check_packages() {
  cd /srv/packages
  sha256sum --check --quiet SHA256SUMS
  step "The packages install, with sound units and manuals"
  install_with_apt ./*.deb postgresql nginx-light systemd man-db
  adduser --quiet --system slurm
  systemd-analyze verify --recursive-errors=no /lib/systemd/system/purser*
  man -w purser-backup purser-slurm sproject >/dev/null
  cd /

  sed -i -e "s|^#listen = \"127.0.0.1:8080|listen = \"127.0.0.1:$port|" -e 's|^#trusted|trusted|' \
    -e 's|^#public_url.*|public_url = "https://localhost:18443"|' /etc/purser/purser.toml
  purser check-config
  mkdir /etc/ssl/purser
  openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=localhost -out /etc/ssl/purser/certificate.pem \
    -keyout /etc/ssl/purser/key.pem 2>/dev/null
  export CURL_CA_BUNDLE=/etc/ssl/purser/certificate.pem
  sed -e 's/listen 443/listen 127.0.0.1:18443/' -e "s/:8080/:$port/" \
    /usr/share/doc/purser/examples/nginx.conf >/tmp/site
  ln -sf /tmp/site /etc/nginx/sites-enabled/default
  nginx

  local serve backup
  read -ra serve < <(sed -n 's/^ExecStart=//p' /lib/systemd/system/purser.service)
  read -ra backup < <(sed -n 's/^ExecStart=//p' /lib/systemd/system/purser-backup.service)
  # Root's command comes first, and must leave a database that the service can open.
  sed 's/1501/7/g; s/01|/02|/g' /srv/jobs.txt | purser import sacct - --cluster hpc --timezone UTC >/dev/null
  start as purser "${serve[@]}"
  use_portal https://localhost:18443 purser

  step "Behind nginx: a secure cookie, the client's own address, and the proxy's request id"
  grep -qP '\tTRUE\t\d+\tpurser\t' /tmp/cookies
  browse -4 --interface 127.0.0.7 -H 'X-Forwarded-For: 192.0.2.1' -o /dev/null "$url/projects"
  sleep 1
  grep "$(grep 127.0.0.7 /var/log/nginx/purser.log | cut -d ' ' -f 3)" /tmp/portal.log | grep -q 'client=127.0.0.7'

  step "The nightly backup restores, and the tarball's portal runs on it"
  as purser "${backup[@]}"
  stop
  mv /var/lib/purser/postgres /var/lib/purser/postgres.old
  apt-get remove -y -qq purser >/tmp/apt.log
  tar -xzf /srv/packages/*.tar.gz -C /usr/local --strip-components 1
  hash -r
  systemd-analyze verify --recursive-errors=no /usr/local/lib/systemd/system/purser*
  purser restore /var/backups/purser/*.dump
  start as purser purser serve
  browse -o /dev/null "$url/sign-in" -d '_form=sign-in&name=admin&password=a-long-enough-phrase'
  shows /projects proj01
  stop
  apt-get purge -y -qq purser purser-slurm sproject >/tmp/apt.log 2>&1
  test -s /etc/purser/secret.key -a -d /var/lib/purser/postgres
}

# `run` then boots this root, and its first boot runs `check_units`.
prepare_boot() {
  install_with_apt /srv/packages/*.deb postgresql systemd-sysv dbus linux-image-cloud-amd64 git
  install_with_apt slurm-wlm slurmdbd munge mariadb-server iproute2
  git -C /srv/purser.git archive HEAD end2end/slurm | tar -x -C /srv
  systemctl --quiet mask postgresql mariadb{,.socket,-extra.socket} munge slurm{d,dbd,ctld}
  rm /usr/sbin/policy-rc.d
  echo localhost >/etc/hostname
  cat >/etc/systemd/system/check.service <<'UNIT'
[Unit]
SuccessAction=poweroff
FailureAction=poweroff
[Service]
ExecStart=/bin/bash /srv/check/inside.sh booted
StandardOutput=tty
[Install]
WantedBy=multi-user.target
UNIT
  systemctl --quiet enable check
}

eventually() {
  local deadline=$((SECONDS + 180))
  until "$@" 2>/dev/null; do
    ((SECONDS < deadline))
    sleep 2
  done
}

# With the manual's own commands.
check_units() {
  trap 'journalctl --no-pager --lines 60 --unit "purser*"' EXIT
  port=8080
  systemctl --quiet enable --now purser purser-backup.timer
  eventually journalctl -u purser --grep welcome >/tmp/portal.log
  use_portal "http://127.0.0.1:$port" purser

  step "The agent's unit tells the portal of a real Slurm"
  # Slurm resolves no name on a machine whose only address is 127.0.0.1.
  ip address add 127.0.0.2/8 dev lo
  PURSER_TEST_SLURM=installed /srv/end2end/slurm/lab up /srv/lab 16800
  purser cluster token lab | install -o slurm -m 600 /dev/stdin /etc/purser/token
  printf 'portal = "%s"\ntoken_file = "/etc/purser/token"\n' "$url" >/etc/purser/slurm.toml
  ln -sf /srv/lab/etc/slurm.conf /etc/slurm/slurm.conf
  systemctl --quiet enable --now purser-slurm
  eventually shows /partitions overtime
  PURSER_TEST_SLURM=installed /srv/end2end/slurm/lab down /srv/lab

  step "The portal comes back after a kill, and an upgrade restarts it"
  systemctl kill --kill-whom=main --signal=KILL purser
  eventually shows /projects proj01
  test "$(systemctl show --value --property NRestarts purser)" = 1
  local before
  before=$(systemctl show --value --property MainPID purser)
  dpkg --install /srv/packages/purser_*.deb >/tmp/apt.log
  test "$(systemctl show --value --property MainPID purser)" != "$before"
  shows /projects proj01

  step "The backup's unit runs beside the portal and without it, and its file restores"
  systemctl start purser-backup
  systemctl stop purser
  test "$(systemctl show --value --property Result purser)" = success
  test -z "$(pgrep --uid purser || true)"
  systemctl start purser-backup
  mv /var/lib/purser/postgres /var/lib/purser/postgres.old
  local backups=(/var/backups/purser/*.dump)
  test ${#backups[@]} = 2
  purser restore "${backups[0]}"
  systemctl start purser
  browse -o /dev/null "$url/sign-in" -d '_form=sign-in&name=admin&password=a-long-enough-phrase'
  shows /projects proj01
  trap - EXIT
  step "The units work"
}

# Leaves a clone that belongs to $1 as the working folder.
clone_as() {
  install_with_apt git sudo
  if [ "$1" = user ]; then
    useradd --create-home user
    echo 'user ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
    PATH=/usr/local/bin:/usr/bin
  fi
  chown -R "$1" /srv/purser.git
  cd "$(getent passwd "$1" | cut -d : -f 6)"
  as "$1" git clone --quiet /srv/purser.git
  cd purser
}

if [ "$1" != booted ]; then
  apt-get update -qq
  install_with_apt ca-certificates curl procps
fi
case $1 in
  packages) check_packages ;;
  systemd) prepare_boot ;;
  booted) check_units ;;
  tools)
    clone_as "$2"
    as "$2" ./dev tools
    step "They work: Rust links a program, and PostgreSQL starts"
    as "$2" ./dev cargo new --quiet /tmp/hello
    as "$2" ./dev cargo test --quiet --manifest-path /tmp/hello/Cargo.toml
    ;;
  readme)
    clone_as "$2"
    start as "$2" ./dev demo --listen "127.0.0.1:$port"
    stop
    as "$2" ./dev test
    ;;
  cargo-install)
    clone_as user
    as user ./dev tools
    as user ./dev cargo install --locked --root /tmp/installed --git file:///srv/purser.git purser
    cd /
    rm -rf /home/user/{purser,.cargo} /srv/purser.git
    start as user /tmp/installed/bin/purser serve --listen "127.0.0.1:$port"
    use_portal "http://127.0.0.1:$port" as user /tmp/installed/bin/purser
    stop
    ;;
esac
