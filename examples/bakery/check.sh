#!/bin/sh
set -eu
cd "$(dirname "$0")"
grep Sourdough menu.md
grep 'Plum cake' menu.md
grep -x '5 things to eat' sign.txt
