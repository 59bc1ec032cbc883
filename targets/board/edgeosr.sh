#!/bin/sh
# Runs edgeosr on the service's state, and as its user, so that what a command writes the service can use.
export XDG_STATE_HOME=@ROOT@/var/lib NUMBA_CACHE_DIR=@ROOT@/var/cache/edgeosr
program=${EDGEOSR_RELEASE:-@ROOT@/opt/edgeosr/current}/bin/edgeosr
[ "$(stat -c %u "$XDG_STATE_HOME/edgeosr")" != "$(id -u)" ] || exec "$program" "$@"
if [ "$(id -u)" != 0 ]; then
    echo "edgeosr: the service's state belongs to its own user; run this with sudo" >&2
    exit 2
fi
# It keeps root's right to read, so that a bundle can be installed from any folder.
export HOME=$XDG_STATE_HOME/edgeosr USER=edgeosr LOGNAME=edgeosr
exec setpriv --reuid edgeosr --regid edgeosr --init-groups \
    --inh-caps +dac_read_search --ambient-caps +dac_read_search "$program" "$@"
