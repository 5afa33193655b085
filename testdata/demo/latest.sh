#!/bin/sh
# Prints the newest of the versions that it is given, such as 1.4.2 or v2.0.0.

for version in "$@"; do
	echo "${version#v}"
done | sort | tail -n 1
