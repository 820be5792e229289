# Usage: private.sh PROGRAM
# Copies a program here and its libraries to lib, so that no probe goes on the system's own.
mkdir -p lib
cp -L "$(command -v "$1")" .
ldd "$(command -v "$1")" | awk '$2 == "=>" { print $3 }' | xargs cp -L -t lib
