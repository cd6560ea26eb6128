#!/bin/sh
# An older version of `store`, which only says what it finds.
trap 'echo stopping; exit' TERM
ls /data
sleep 1000 &
wait
