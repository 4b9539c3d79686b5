#!/bin/sh
# rehearse.sh MP-SPDZ FOLDER PROGRAM: runs three real parties on this host, and prints what party 0
# does. FOLDER has Programs/ and Player-Data/, and gets the certificates and a log for each party.
# MP-SPDZ listens on every interface, so the parties get a network namespace with only loopback.
set -eu
built=$(realpath "$1")
cd "$2"
"$built/Scripts/setup-ssl.sh" 3 >certificates.log 2>&1
exec unshare --net sh -ec '
  ip link set lo up
  for party in 1 2; do "$0" $party "$1" -h 127.0.0.1 >party$party.log 2>&1 & done
  status=0
  "$0" 0 "$1" -h 127.0.0.1 2>party0.log || status=$?
  wait
  exit $status' "$built/replicated-ring-party.x" "$3"
