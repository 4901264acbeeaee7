# `prefect deploy --all` registers these with the work pool `worldeval`. docs/running.md has the steps.
name: worldeval

definitions:
  project: &project
    work_pool: {name: worldeval}
    parameters:
      config: "{{ $WORLDEVAL_CONFIG }}"  # the absolute path of a project's worldeval.yaml

pull: []  # the worker runs the installed package

deployments:
  - {<<: *project, name: prepare, entrypoint: "worldeval.flows.prepare.prepare"}
  - {<<: *project, name: train, entrypoint: "worldeval.flows.train.train"}
  - {<<: *project, name: evaluate, entrypoint: "worldeval.flows.evaluate.evaluate"}
  - <<: *project
    name: nightly
    entrypoint: worldeval.flows.evaluate.evaluate
    concurrency_limit: 1
    schedules: [{cron: "0 2 * * *", timezone: UTC}]
