"""One DAG for each kind of work. A task adds its job's number and start time to a file."""

import os
import subprocess
import time

from airflow.sdk import DAG, chain, task


@task
def job(step=0, program=None, dag_run=None):
    started = time.time_ns()
    with open(os.environ["BENCH_STARTS"], "a") as starts:
        starts.write(f"{dag_run.conf['n'] + step} {started}\n")
    if program:
        subprocess.run([program], check=True)


UNLIMITED = {"max_active_runs": 1000, "max_active_tasks": 1000}

with DAG("noop", **UNLIMITED):
    job()

with DAG("process", **UNLIMITED):
    job(program=os.environ["BENCH_PROGRAM"])

with DAG("chain", **UNLIMITED):
    chain(*(job(step) for step in range(int(os.environ["BENCH_STEPS"]))))
