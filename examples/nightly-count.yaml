# gridjob plan examples/nightly-count.yaml
name: nightly-count
description: Count the files in a folder each weekday night, Berlin time.
schedule:
  cron: "30 2 * * MON-FRI"
  zone: Europe/Berlin
params:
  folder: {type: string, default: ./examples}
env:
  REPORT: "files in ${{ params.folder }} on ${{ run.scheduled_date }}"
run: |
  count=$(find "$PARAM_FOLDER" -type f | awk 'END {print NR}')
  echo "$REPORT: $count"
  echo "files=$count" >> "$GRIDJOB_METRICS"
