#!/bin/sh
# Builds static release archives and their checksums.
#
#   scripts/release.sh [OS/ARCH...]
#
# VERSION names the release (default: git describe), and DIST the output
# directory (default: dist in the checkout). It needs Go, tar and zip.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${DIST:=$root/dist}"
dist=$(cd "$DIST" && pwd)
cd "$root"
version=${VERSION:-$(git describe --tags --always --dirty)}
module=$(go list -m)
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# Prints the licence of Go and of every module in the binary.
licences() {
	go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/kanon |
		{ sort -u && echo "Go $(go env GOROOT)"; } |
		while read -r path dir; do
			printf '\n==== %s ====\n\n' "$path"
			find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
		done
}

for target; do
	export CGO_ENABLED=0 GOOS="${target%/*}" GOARCH="${target#*/}"
	name=kanon_${version}_${GOOS}_$GOARCH
	mkdir "$stage/$name"
	go build -trimpath -ldflags "-s -w -X $module/internal/base/buildinfo.version=$version" -o "$stage/$name/" ./cmd/kanon
	licences >"$stage/$name/THIRD-PARTY-LICENSES"
	cp -R LICENSE README.md CONTRIBUTING.md docs "$stage/$name"
	cp -R schemas/examples "$stage/$name/examples"
	find "$stage/$name/examples" -name '*.go' -delete
	if [ "$GOOS" = windows ]; then
		archive=$name.zip
		(cd "$stage" && zip -qr "$archive" "$name")
	else
		archive=$name.tar.gz
		tar -C "$stage" -czf "$stage/$archive" "$name"
	fi
	mv "$stage/$archive" "$dist"
	echo "$dist/$archive"
done

cd "$dist"
if command -v sha256sum >/dev/null; then sum=sha256sum; else sum='shasum -a 256'; fi
$sum "kanon_${version}_"* >"kanon_$version.sha256"
