// Runs loads on graphile-worker, as package load does for the systems in Go.
//
// Each line of input is a Load, and is answered by a line with its Trace. Times
// are in nanoseconds. A job that fails or starts twice ends the process with an error.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Logger, makeWorkerUtils, run } from "graphile-worker";

const { program, paramsBytes, ...worker } = JSON.parse(process.argv[2]);

function fail(message) {
  console.error(message);
  process.exit(1);
}

// Logging each success would cost more than the job.
worker.logger = new Logger(() => (level, message) => level === "error" && fail(message));

const padding = "x".repeat(paramsBytes - '{"n":,"pad":""}'.length);
const params = (n) => ({ n, pad: padding.slice(String(n).length) });

// ledger records the load in progress, whose jobs are numbered from first.
let ledger = { first: 0, load: { jobs: 0 } };
const now = () => Math.round((performance.now() - ledger.began) * 1e6);

async function job({ n }) {
  const { load, first, started } = ledger;
  if (started[n - first] !== -1) fail(`job ${n} started twice, or was never submitted`);
  started[n - first] = now();
  if (--ledger.waiting === 0) ledger.complete();
  if (load.work === "process") {
    const [status] = await once(spawn(program, { stdio: "ignore" }), "exit");
    if (status !== 0) fail(`${program} ended with ${status}`);
  } else if (load.work === "chain" && n + 1 < first + load.jobs) {
    await utils.addJob("job", params(n + 1));
  }
}

async function submit({ load, first, submitted }) {
  if (load.work === "chain") return utils.addJob("job", params(first));
  let taken = 0;
  async function submitter() {
    for (let call = taken++; call * load.batch < load.jobs; call = taken++) {
      const from = call * load.batch;
      const length = Math.min(load.batch, load.jobs - from);
      const jobs = Array.from({ length }, (_, i) => ({ identifier: "job", payload: params(first + from + i) }));
      const early = call * load.gap - now();
      if (early > 0) await sleep(early / 1e6);
      submitted.fill(now(), from, from + length);
      await (length === 1 ? utils.addJob("job", jobs[0].payload) : utils.addJobs(jobs));
    }
  }
  return Promise.all(Array.from({ length: load.submitters }, submitter));
}

// A stored result is a deleted job.
async function settle() {
  const query = (client) => client.query("SELECT 1 FROM graphile_worker.jobs LIMIT 1");
  while ((await utils.withPgClient(query)).rowCount > 0) await sleep(1);
}

const utils = await makeWorkerUtils({ preset: { worker } });
const runner = await run({ preset: { worker }, taskList: { job }, parsedCronItems: [], noHandleSignals: true });
await once(runner.events, "pool:listen:success");

for await (const line of createInterface({ input: process.stdin })) {
  const load = JSON.parse(line);
  const submitted = new Array(load.jobs).fill(0);
  const started = new Array(load.jobs).fill(-1);
  const first = ledger.first + ledger.load.jobs;
  const allStarted = new Promise((complete) => {
    ledger = { load, first, submitted, started, waiting: load.jobs, complete, began: performance.now() };
  });
  await submit(ledger);
  await allStarted;
  await settle();
  const stored = now();
  console.log(JSON.stringify({ submitted, started, stored }));
}
await runner.stop();
await utils.release();
