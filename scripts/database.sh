# shellcheck shell=bash
# A throwaway PostgreSQL for tests and for checking queries. It ends with the script.

# PostgreSQL refuses to run as root.
as_database_owner() {
  if [ "$(id -u)" = 0 ]; then
    (cd / && setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@")
  else
    "$@"
  fi
}

stop_database() {
  as_database_owner "$postgres_bin/pg_ctl" stop -D "$database/data" -m immediate >/dev/null || true
  rm -rf "$database"
}

start_database() {
  need_postgres
  # In /tmp whatever TMPDIR says: a socket's path must be short, and reachable for its owner.
  database=$(mktemp -d /tmp/purser-test.XXXXXX)
  [ "$(id -u)" != 0 ] || chown nobody "$database"
  trap stop_database EXIT
  as_database_owner "$postgres_bin/initdb" -D "$database/data" -U purser -A trust \
    -E UTF8 --locale=C.UTF-8 --no-sync >/dev/null
  as_database_owner "$postgres_bin/pg_ctl" start -D "$database/data" -l "$database/log" -w \
    -o "-k $database -c listen_addresses= -c fsync=off -c max_connections=300" >/dev/null
  export DATABASE_URL="postgres://purser@localhost/postgres?host=$database"
}

apply_migrations() {
  cat migrations/*.sql | "$postgres_bin/psql" --quiet -v ON_ERROR_STOP=1 "$DATABASE_URL"
}
