#!/usr/bin/env bash
# Fetches one release of nitless, and unpacks it only if it has the checksum that the workflow pins.
set -euo pipefail

fail() {
  echo "::error title=Nitless failed at install::$1"
  exit 1
}

case "$(uname -sm)" in
  "Linux x86_64") target=x86_64-unknown-linux-gnu ;;
  "Linux aarch64") target=aarch64-unknown-linux-gnu ;;
  "Darwin arm64") target=aarch64-apple-darwin ;;
  *) fail "There is no release for this runner. Use Linux, or macOS on arm64." ;;
esac
[[ $INPUT_SHA256 =~ ^[0-9a-f]{64}$ ]] || fail "The input sha256 must be the archive's checksum, in 64 lower-case digits."
[[ $INPUT_VERSION =~ ^[0-9][0-9A-Za-z.-]*$ ]] || fail "The input version must be a number such as 1.2.3."

package=nitless-$INPUT_VERSION-$target
releases=${INPUT_RELEASES:-https://github.com/$ACTION_REPOSITORY/releases/download}
folder=$(mktemp -d "${RUNNER_TEMP:-/tmp}/nitless.XXXXXX")
curl --fail --silent --show-error --location --retry 3 --output "$folder/archive" \
  --url "$releases/v$INPUT_VERSION/$package.tar.gz" || fail "$package.tar.gz could not be downloaded. Check the inputs version and releases."

if command -v sha256sum > /dev/null; then hash=(sha256sum); else hash=(shasum -a 256); fi
found=$("${hash[@]}" < "$folder/archive")
[[ ${found%% *} == "$INPUT_SHA256" ]] || fail "$package.tar.gz does not match the input sha256. Use the checksum of this version and this runner's platform."

tar -xzf "$folder/archive" -C "$folder" "$package/nitless" || fail "$package.tar.gz could not be unpacked."
echo "binary=$folder/$package/nitless" >> "$GITHUB_OUTPUT"
