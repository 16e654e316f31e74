#!/usr/bin/env bash
# Two real cohorts from Taiwan (Wang, Chung et al. 2021), federated end to end.
#
#   examples/chang_gung.sh site-a.csv site-b.csv [OUT [new-a.csv new-b.csv]]
#
# The report's figures come from each site's test part. Without tables of new rows, the calls are made on the
# imported tables, which only shows their format: most of those rows trained the model.
set -euo pipefail
[ $# -ge 2 ] || { sed -n '2,7s/^# \?//p' "$0"; exit 2; }
PATH="$PATH:$(dirname "$0")/../.venv/bin"
output_directory=${3:-out/chang-gung}

sitekit import "$output_directory/site-a" "$1"
sitekit import "$output_directory/site-b" "$2"
sitekit simulate "$output_directory/site-a" "$output_directory/site-b" --out "$output_directory"
sitekit predict "$output_directory/site-a" "${4:-$1}" --out "$output_directory/calls-a.csv"
sitekit predict "$output_directory/site-b" "${5:-$2}" --out "$output_directory/calls-b.csv"
