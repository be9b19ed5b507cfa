# gridjob run ping -p url=http://127.0.0.1:7700/readyz
name: ping
description: Check that a URL answers with 2xx; by default, this server's own.
params:
  url: {type: string, default: "http://127.0.0.1:7700/healthz"}
http:
  url: ${{ params.url }}
timeout: {after: 5s, then: retry}
retry: 2
