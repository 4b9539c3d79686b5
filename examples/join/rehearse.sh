#!/bin/sh
# rehearse.sh MP-SPDZ FOLDER PROGRAM: runs three real parties on this host, and prints party 0's
# outputs. FOLDER has Programs/ and Player-Data/. It gets the certificates, and a log for each party,
# which for parties 1 and 2 has their outputs too.
# MP-SPDZ listens on every interface, so the parties get a network namespace with only loopback.
set -eu
built=$(realpath "$1")
cd "$2"
"$built/Scripts/setup-ssl.sh" 3 >certificates.log 2>&1 || { cat certificates.log >&2; exit 1; }
exec unshare --net sh -ec '
  ip link set lo up
  for party in 1 2; do "$0" $party "$1" -h 127.0.0.1 -OF . >party$party.log 2>&1 & done
  status=0
  "$0" 0 "$1" -h 127.0.0.1 -OF . 2>party0.log || status=$?
  wait
  [ $status = 0 ] || cat party0.log >&2
  exit $status' "$built/replicated-ring-party.x" "$3"
