#!/bin/sh
status=0

expect() {
	want=$1
	shift
	got=$(sh latest.sh "$@")
	if [ "$got" != "$want" ]; then
		echo "latest of $*: got $got, want $want"
		status=1
	fi
}

expect 2.0.0 1.4.2 v2.0.0 0.9.9
expect 1.10.0 1.9.0 1.10.0 1.2.0
expect 3.1.12 3.1.12 3.1.2

if [ $status = 0 ]; then echo PASS; else echo FAIL; fi
exit $status
