#!/usr/bin/env bash
# Rehearses `./dev gpu-check` as a server would meet it: on a copy of what travels there, with the newest g++ and
# fmt, pip's PyTorch, and stand-ins for the GPU. `./dev gpu-rehearsal` installs those tools into the folder $1.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$1
if [[ ! -e $tools/ready ]]; then
  echo "The rehearsal's tools are not installed; ./dev gpu-rehearsal does that."
  exit 77
fi

# The copy keeps its place and its times, so that a second rehearsal builds only what has changed.
server=$tools/server
mkdir -p "$server"
find "$server" -mindepth 1 -maxdepth 1 ! -name build-gpu -exec rm -rf {} +
rm -rf "$server"/build-gpu/{check,networks}
(cd "$root" && git ls-files -z --cached --others --exclude-standard |
  tar --null --ignore-failed-read -T - -c gpu-kit) | tar -x -C "$server"
rm -r "$server/gpu-kit/include/fmt"
cp -a "$tools/compiler/include/fmt" "$server/gpu-kit/include"

# Some servers' sanitizers answer like this.
mkdir "$server/bin"
printf '#!/bin/sh\necho "========= Error: Device not supported."\nexit 1\n' >"$server/bin/compute-sanitizer"
chmod +x "$server/bin/compute-sanitizer"

export PATH=$server/bin:$tools/python/bin:$PATH
CXX=$(echo "$tools"/compiler/bin/*-conda-linux-gnu-g++)
export CXX CC=${CXX%g++}gcc
cd "$server"

expect() {
  grep -q -E -e "$1" "$2" || { echo "$2 lacks '$1':" && cat "$2" && exit 1; }
}
check() {
  ./dev gpu-check --rehearse "$1" | tee "$1.txt" || { tail -n 60 "$1/steps.log" && exit 1; }
}

# The first call is stopped once it has checked results, as by a limit on its time.
./dev gpu-check --rehearse first >first.txt &
stopped=$!
until grep -q -s racecheck first/report.md; do
  kill -0 "$stopped" 2>/dev/null || { cat first.txt && tail -n 60 first/steps.log && exit 1; }
  sleep 1
done
kill "$stopped"
wait "$stopped" || true
cat first.txt
expect '^- Right results: passed' first/report.md
expect 'memcheck: skipped, the sanitizer refuses the device' first/report.md
expect '^1 context' first/steps.log

# The second has another folder for its report, and does only the rest.
check second
if grep 'Right results' second.txt; then echo "The second call repeated a step." && exit 1; fi
for line in '^\*\*This is a rehearsal' '^- Right results: passed' '^- tiny_resnet tuned and raced: passed' \
  'exported library gives the right output' 'takes tensors on the GPU' '^- Operators in float32 tuned and raced: passed' \
  '^- Operators in float16 tuned and raced: passed' '^- Operators in tf32 tuned and raced: passed' \
  '^- Operators in quantised tuned and raced: passed' '^\| 4-bit weights.* \| [0-9.]+ \| none' 'PyTorch, as it ships, has no figure' \
  'TF32 off .* as it ships' '^- Timings for training: passed, [1-9]'; do
  expect "$line" second/report.md
done

# The third is on a machine that has only the second's folder to go by.
rm -r build-gpu/check
check second
if grep 'raced' second.txt; then echo "The third call repeated a step." && exit 1; fi
tar -tf second/rehearsal-sessions.tar.gz >archive.txt
expect '^tiny_resnet/log.jsonl' archive.txt

# Those runs may be too short for a refit, so the trainer meets pip's LibTorch here.
mkdir unpacked
tar -xf second/rehearsal-sessions.tar.gz -C unpacked
build-gpu/bin/runnel model train unpacked/tiny_resnet --output trained.weights
echo "The rehearsal passed with $("$CXX" --version | head -n 1)."
