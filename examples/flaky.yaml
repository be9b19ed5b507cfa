# gridjob run flaky
name: flaky
description: Fail twice and then succeed, to show retries with backoff.
retry: {max: 3, delay: 500ms, factor: 2}
run: |
  echo "attempt $GRIDJOB_ATTEMPT"
  test "$GRIDJOB_ATTEMPT" -ge 3
