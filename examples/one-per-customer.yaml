# Runs for one customer take turns, while those for others go beside them:
#   gridjob run one-per-customer --detach
#   gridjob run one-per-customer -p customer=zenith --detach
#   gridjob why "$(gridjob run one-per-customer --detach)"
name: one-per-customer
description: Sync a customer, never twice at once, and at most 30 times a minute in all.
params:
  customer: {type: string, default: acme}
  seconds: {type: int, default: 20}
concurrency: {key: "sync-${{ params.customer }}", limit: 1}
rate: 30/m
start_within: 10m
resources: {cpu: 0.5, memory: 64Mi}
run: |
  echo "Syncing $PARAM_CUSTOMER."
  sleep "$PARAM_SECONDS"
