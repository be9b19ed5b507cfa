# gridjob backfill workday-changes --from 2027-09-29 --to 2027-10-12 --max-parallel 4
kind: calendar
name: workdays
description: Weekdays, less a week of holiday, plus the Saturday that makes up for it.
weekdays: mon-fri
exclude: [2027-10-01..2027-10-07]
include: [2027-10-09]
---
name: workday-changes
description: Each working evening, count the files in a folder that changed that day.
schedule:
  cron: "0 18 * * MON-FRI"
  zone: Asia/Shanghai
  calendar: workdays
overlap: allow
params:
  folder: {type: string, default: ./examples}
env:
  TZ: Asia/Shanghai
run: |
  day=$GRIDJOB_SCHEDULED_DATE
  count=$(find "$PARAM_FOLDER" -type f -newermt "$day 00:00:00" ! -newermt "$day 23:59:59" | awk 'END {print NR}')
  echo "files changed on $day: $count"
