#!/usr/bin/env bash
# Tests the sandbox as a user with no privileges, in a network whose every address is a mock's.
# So a hole in the sandbox reaches only that mock. Needs root or sudo, iproute2, uv, curl, Node,
# sqlite3 and PostgreSQL.
#
# Usage: run.sh STOPTEST [pytest's arguments]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
as_root=()
[ "$(id -u)" -eq 0 ] || as_root=(sudo)

place=$(mktemp -d)
trap '"${as_root[@]}" rm -rf "$place"' EXIT
mkdir "$place/bin"
cp "$1" "$place/bin/stoptest"
cp "$(command -v node)" "$place/bin"
cp -r "$here"/*.py "$here/../../python/stoptest" "$place"
uv venv -q --python /usr/bin/python3 "$place/venv"
uv pip install -q --link-mode copy --python "$place/venv" -r "$here/requirements.txt"
printf '127.0.0.1 localhost\n203.0.113.7 production.test\n' >"$place/hosts"
chmod -R a+rX "$place"
shift

# shellcheck disable=SC2016 # the inner shell expands these
"${as_root[@]}" unshare --net --mount sh -ec '
  ip link set lo up
  ip route add local default dev lo
  ip -6 route add local default dev lo
  echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start
  mount --bind "$0/hosts" /etc/hosts
  cd "$0"
  exec setpriv --reuid 65534 --regid 65534 --clear-groups env -i IN_A_MOCK_NETWORK=1 \
    PATH="$0/bin:$0/venv/bin:/usr/bin:/bin" pytest -q -n 3 -p no:cacheprovider "$@"' "$place" "$@"
