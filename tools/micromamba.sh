# shellcheck shell=bash
# Fetches micromamba on a machine with no package manager. Sourced by ./dev, after environments.sh.

MICROMAMBA_RELEASE=2.9.0-0
MICROMAMBA_URL=${VARVE_MICROMAMBA_URL:-https://github.com/mamba-org/micromamba-releases/releases/download}
MICROMAMBA_SHA256=${VARVE_MICROMAMBA_SHA256:-366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3}

download() {
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --retry 3 --output "$2" "$1"
  elif command -v wget >/dev/null; then
    wget --no-verbose --tries 3 --output-document "$2" "$1"
  else
    die "found no micromamba, mamba or conda, and no curl or wget to fetch one; install any of them"
  fi
}

# Prints the path of the cached micromamba. A download takes that path only once its checksum is right.
fetched_micromamba() (
  local program=$CACHE/micromamba-$MICROMAMBA_RELEASE/micromamba
  local url=$MICROMAMBA_URL/$MICROMAMBA_RELEASE/micromamba-linux-64
  if [[ ! -x $program ]]; then
    say "found no micromamba, mamba or conda; fetching $url"
    mkdir -p "$(dirname "$program")"
    partial=$(mktemp "$program.XXXXXX")
    trap 'rm -f "$partial"' EXIT
    download "$url" "$partial" || die "could not fetch micromamba; put micromamba, mamba or conda on PATH"
    actual=$(sha256sum <"$partial" | cut -d' ' -f1)
    [[ $actual == "$MICROMAMBA_SHA256" ]] ||
      die "the download's checksum is $actual, not $MICROMAMBA_SHA256; nothing was installed"
    chmod 755 "$partial"
    mv "$partial" "$program"
  fi
  echo "$program"
)
