# This one waits, and says why, until a worker has both tags:
#   gridjob run team-only
#   gridjob tag builtin group=platform team=team1
name: team-only
description: Run only on a worker of the platform group's first team.
tag_filter: {group: platform, team: team1}
exec: [uname, -a]
