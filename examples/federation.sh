#!/usr/bin/env bash
# A real federation on one machine: a coordinator and one agent for each site, over TLS on loopback.
#
#   examples/federation.sh 9443 out/federation out/demo/sites/*
#
# It works on copies of three or more sites, in a new directory. Each copy shares its local model with the others.
set -euo pipefail
[ $# -ge 5 ] || { sed -n '2,6s/^# \?//p' "$0"; exit 2; }
PATH="$PATH:$(cd "$(dirname "$0")/.." && pwd)/.venv/bin"
port=$1
output_directory=$2
shift 2
mkdir -p "$output_directory/sites"
cp -Rp "$@" "$output_directory/sites"
cd "$output_directory"

for site in sites/*; do
  echo "share_local_model = true" >"$site/site.toml"
  sitekit identity "$site" --out "cards/$(basename "$site").json"
done
sitekit coordinator init hub cards/*.json --host 127.0.0.1 --port "$port"

trap 'kill $(jobs -p); wait' EXIT
sitekit coordinator serve hub &
for site in sites/*; do
  sitekit join "$site" hub/federation.json
  sitekit agent "$site" &
done
sitekit coordinator run hub
