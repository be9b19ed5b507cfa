version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
      ignore-types: ^syscall[.]
    staticcheck:
      # ST1005 would bar a message that starts with a proper noun.
      checks: [all, -ST1005, -QF1008]
    nolintlint:
      require-explanation: true
      require-specific: true
    # The layout in docs/design.md. Each rule is one row of it, and bars that
    # row's packages to the row itself and to every row below.
    depguard:
      rules:
        cli:
          files: ["**/internal/{cli,server,api,worker,app/*,hub,backup,leader,cluster,auth,engine,store,logs,engine/*,sqldb,action/*,agent,jobfile,machine,wire,expr,dial,agent/*,cgroup,run,job,cron,gen/**,limit,refusal,suggest,version}/*.go", "${base-path}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/cli$", desc: imports point down the layout}
        server:
          files: ["**/internal/{server,api,worker,app/*,hub,backup,leader,cluster,auth,engine,store,logs,engine/*,sqldb,action/*,agent,jobfile,machine,wire,expr,dial,agent/*,cgroup,run,job,cron,gen/**,limit,refusal,suggest,version}/*.go", "${base-path}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/server$", desc: imports point down the layout}
        transports:
          files: ["**/internal/{api,worker,app/*,hub,backup,leader,cluster,auth,engine,store,logs,engine/*,sqldb,action/*,agent,jobfile,machine,wire,expr,dial,agent/*,cgroup,run,job,cron,gen/**,limit,refusal,suggest,version}/*.go", "${base-path}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/api$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/worker$", desc: imports point down the layout}
        use-cases:
          files: ["**/internal/{app/*,hub,backup,leader,cluster,auth,engine,store,logs,engine/*,sqldb,action/*,agent,jobfile,machine,wire,expr,dial,agent/*,cgroup,run,job,cron,gen/**,limit,refusal,suggest,version}/*.go", "${base-path}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/app/", desc: imports point down the layout}
        services:
          files: ["**/internal/{hub,backup,leader,cluster,auth,engine,store,logs,engine/*,sqldb,action/*,agent,jobfile,machine,wire,expr,dial,agent/*,cgroup,run,job,cron,gen/**,limit,refusal,suggest,version}/*.go", "${base-path}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/hub$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/backup$", desc: imports point down the layout}
        leader:
          files: ["**/internal/{leader,cluster,auth,engine,store,logs,engine/*,sqldb,action/*,agent,jobfile,machine,wire,expr,dial,agent/*,cgroup,run,job,cron,gen/**,limit,refusal,suggest,version}/*.go", "${base-path}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/leader$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/cluster$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/auth$", desc: imports point down the layout}
        engine:
          files: ["**/internal/{engine,store,logs,engine/*,sqldb,action/*,agent,jobfile,machine,wire,expr,dial,agent/*,cgroup,run,job,cron,gen/**,limit,refusal,suggest,version}/*.go", "${base-path}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/engine$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/store$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/logs$", desc: imports point down the layout}
        structures:
          files: ["**/internal/{engine/*,sqldb,action/*,agent,jobfile,machine,wire,expr,dial,agent/*,cgroup,run,job,cron,gen/**,limit,refusal,suggest,version}/*.go", "${base-path}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/engine/", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/sqldb$", desc: imports point down the layout}
        actions:
          files: ["**/internal/{action/*,agent,jobfile,machine,wire,expr,dial,agent/*,cgroup,run,job,cron,gen/**,limit,refusal,suggest,version}/*.go", "${base-path}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/action/", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob$", desc: imports point down the layout}
        agent:
          files: ["**/internal/{agent,jobfile,machine,wire,expr,dial,agent/*,cgroup,run,job,cron,gen/**,limit,refusal,suggest,version}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/agent$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/jobfile$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/machine$", desc: imports point down the layout}
        conversion:
          files: ["**/internal/{wire,expr,dial,agent/*,cgroup,run,job,cron,gen/**,limit,refusal,suggest,version}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/wire$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/expr$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/dial$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/agent/", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/cgroup$", desc: imports point down the layout}
        run:
          files: ["**/internal/{run,job,cron,gen/**,limit,refusal,suggest,version}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/run$", desc: imports point down the layout}
        job:
          files: ["**/internal/{job,cron,gen/**,limit,refusal,suggest,version}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/job$", desc: imports point down the layout}
        generated:
          files: ["**/internal/{cron,gen/**,limit,refusal,suggest,version}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/cron$", desc: imports point down the layout}
        basics:
          files: ["**/internal/{limit,refusal,suggest,version}/*.go", "!$test"]
          deny:
            - {pkg: "github.com/gridjob/gridjob/internal/limit$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/refusal$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/suggest$", desc: imports point down the layout}
            - {pkg: "github.com/gridjob/gridjob/internal/version$", desc: imports point down the layout}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/gridjob/gridjob]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
