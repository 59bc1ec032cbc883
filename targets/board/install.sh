#!/usr/bin/env bash
# Installs this kit, with no network, and starts the service:   sudo bash install.sh
# To try it under a folder, as yourself, changing nothing else:  bash install.sh --root FOLDER
# It may be run again to upgrade. An earlier install stays in force until this one has passed its self-test.
set -euo pipefail
umask 022
kit=$(cd "$(dirname "$0")" && pwd)
socket_buffer=16777216

fail() {
    echo "install.sh: $*" >&2
    exit 2
}

case "$#:${1-}" in
    0:)
        root=
        [ "$(id -u)" = 0 ] || fail "run this with sudo, or try it with --root FOLDER"
        ;;
    2:--root)
        root=$(realpath -m "$2")
        [[ $root =~ ^/[[:alnum:]_./+-]+$ ]] || fail "--root takes a path of letters, digits and _ . + - only"
        ;;
    1:-h | 1:--help) sed -n '2,4s/^# //p' "$0" && exit ;;
    *) fail "the only option is --root FOLDER" ;;
esac

check_board() {
    (cd "$kit" && sha256sum --check --quiet SHA256SUMS) || fail "the kit is damaged; copy it again"
    . "$kit/kit.env"
    [ "$(uname -m)" = "$machine" ] || fail "this kit is for $machine, and this machine is $(uname -m)"
    # The system's comes first, since it is the one that has TensorRT.
    python=$(PATH=/usr/bin:$PATH command -v "python$python_version") ||
        fail "this kit is for Python $python_version, which is not here; make one for this board's JetPack or --python"
    [ -n "$cuda" ] || return 0
    cuda_home=${CUDA_HOME:-/usr/local/cuda}
    export PATH=$cuda_home/bin:$PATH
    for header in cuda.h cudaProfiler.h; do
        [ -f "$cuda_home/include/$header" ] || fail "there is no $cuda_home/include/$header; install the CUDA toolkit, or set CUDA_HOME"
    done
    command -v g++ >/dev/null || fail "g++ is needed to build PyCUDA; install the package g++"
    [ -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] ||
        fail "Python.h is needed to build PyCUDA; install the package python3-dev"
    "$python" -c 'import tensorrt' ||
        fail "$python cannot import TensorRT; install nvidia-jetpack, or nvidia-l4t-dla-compiler if libnvdla is named above"
}

# The system's packages are seen, for TensorRT, and never changed. Pip comes from the kit, as a board may lack it.
install_packages() {
    "$python" -m venv --without-pip ${cuda:+--system-site-packages} "$release"
    local pip=("$release/bin/python" "$(echo "$kit"/wheels/pip-*.whl)/pip" --isolated --quiet install)
    pip+=(--no-index --no-deps --ignore-installed --root-user-action=ignore --disable-pip-version-check)
    "${pip[@]}" "$kit"/wheels/*.whl
    [ -n "$cuda" ] || return 0
    echo "Building PyCUDA, which takes several minutes."
    tar --extract --file "$kit"/pycuda/pycuda-*.tar.gz --directory "$work" --strip-components 1 --no-same-owner
    (cd "$work" && "$release/bin/python" configure.py --cuda-root="$cuda_home" --no-cuda-enable-curand >/dev/null)
    LDFLAGS='-Wl,--no-as-needed' "${pip[@]}" --no-build-isolation "$work" >"$work.log" 2>&1 ||
        fail "PyCUDA did not build; the reason is in $work.log"
    rm "$work.log"
}

make_user() {
    id edgeosr >/dev/null 2>&1 ||
        useradd --system --user-group --home-dir /var/lib/edgeosr --no-create-home --shell /usr/sbin/nologin edgeosr
    for group in dialout render video; do
        ! getent group "$group" >/dev/null || usermod --append --groups "$group" edgeosr
    done
    owner=(--owner edgeosr --group edgeosr)
    as_owner=(setpriv --reuid edgeosr --regid edgeosr --init-groups)
}

place() {
    mkdir -p "$(dirname "$3")"
    sed "s|@ROOT@|$root|g" "$2" >"$3.new"
    chmod "$1" "$3.new"
    mv "$3.new" "$3"
}

finish() {
    rm -rf "$work"
    [ "$(readlink "$home/current")" = "$release" ] || rm -rf "$release"
    [ -z "$restart" ] || systemctl start --no-block edgeosr
}

check_board
home=$root/opt/edgeosr state=$root/var/lib/edgeosr config=$root/etc/edgeosr/config.toml
owner=() as_owner=() restart=
mkdir -p "$home"
release=$(mktemp -d "$home/release-XXXXXX") work=$(mktemp -d)
trap finish EXIT
chmod 755 "$release"
install_packages

[ -n "$root" ] || make_user
install -d -m 700 "${owner[@]}" "$state" "$root/var/cache/edgeosr"
# Root never writes inside the state, where the service could have left a link to a file of root's.
if [ -n "$cuda" ]; then
    "${as_owner[@]}" mkdir -p "$state/engines"
    tar --create --directory "$kit/cubins" . | "${as_owner[@]}" tar --extract --directory "$state/engines"
fi
systemd=
[ -n "$root" ] || [ ! -d /run/systemd/system ] || systemd=yes
if [ -n "$systemd" ] && systemctl is-enabled --quiet edgeosr 2>/dev/null; then
    restart=yes
    systemctl stop edgeosr
fi
echo "Trying the bundle. The first time, this compiles the signal processing too."
place 755 "$kit/edgeosr.sh" "$release/edgeosr"
EDGEOSR_RELEASE=$release sh "$release/edgeosr" install "$kit/bundle.eosr"

earlier=$(readlink "$home/current" || true)
ln -sfn "$release" "$home/next" && mv -T "$home/next" "$home/current"
[[ $earlier != "$home"/release-* ]] || rm -rf "$earlier"
place 755 "$kit/edgeosr.sh" "$root/usr/local/bin/edgeosr"
place 644 "$kit/edgeosr.service" "$root/etc/systemd/system/edgeosr.service"
if [ ! -e "$config" ]; then
    install -D -m 640 "${owner[@]:2}" "$kit/config.toml" "$config"
elif ! cmp -s "$kit/config.toml" "$config"; then
    install -m 640 "${owner[@]:2}" "$kit/config.toml" "$config.kit"
    echo "Kept $config as it was. The kit's is $config.kit."
fi
now=$(cat /proc/sys/net/core/rmem_max 2>/dev/null || echo 0)
mkdir -p "$root/etc/sysctl.d"
echo "net.core.rmem_max = $((now > socket_buffer ? now : socket_buffer))" >"$root/etc/sysctl.d/60-edgeosr.conf"

if [ -n "$systemd" ]; then
    sysctl --quiet --load /etc/sysctl.d/60-edgeosr.conf || echo "The socket buffer limit could not be raised here."
    systemctl daemon-reload
    restart=
    systemctl enable --now edgeosr || fail "it is installed, but did not start; see $config and: journalctl -u edgeosr"
    echo "The service is running. Its settings are in $config. Try: sudo edgeosr status"
else
    echo "Installed, and no service was started. To run it: $root/usr/local/bin/edgeosr run --config $config"
fi
