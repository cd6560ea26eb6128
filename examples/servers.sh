#!/usr/bin/env bash
# Runs a command with PostgreSQL, Redis and etcd on its PATH, after installing any that are missing
# from conda-forge into target/servers:
#
#   examples/servers.sh cargo test -p payments -p redis-appendonly -p etcd-cluster -- --ignored
set -euo pipefail
servers=$(cd "$(dirname "$0")/.." && pwd)/target/servers

# The later ones come first on the PATH. The claims name PostgreSQL 12.3 by its folder.
for package in postgresql=12.3 postgresql=18 redis-server=8.8 etcd=3.4.16; do
    prefix=$servers/${package/=/-}
    if [[ ! -e $prefix/installed ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "servers.sh needs micromamba: https://mamba.readthedocs.io" >&2
            exit 2
        fi
        rm -rf "$prefix"
        micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$package" >&2
        touch "$prefix/installed"
    fi
    PATH=$prefix/bin:$PATH
done
exec "$@"
