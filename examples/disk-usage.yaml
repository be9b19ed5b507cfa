# gridjob runs --job disk-usage
name: disk-usage
description: Record how full a disk is, and fail when it is too full.
schedule:
  every: 30s
params:
  path: {type: string, default: /}
  most_percent: {type: integer, default: 99}
timeout: 20s
run: |
  df -P "$PARAM_PATH"
  used=$(df -P "$PARAM_PATH" | awk 'NR == 2 {print $5 + 0}')
  echo "used_percent=$used" >> "$GRIDJOB_OUTPUT"
  test "$used" -le "$PARAM_MOST_PERCENT"
