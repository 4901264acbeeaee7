# `prefect deploy --all` registers these with the work pool `worldeval`. docs/nightly.md has the steps.
name: worldeval

definitions:
  project: &project
    work_pool: {name: worldeval}
    parameters: &parameters
      config: "{{ $WORLDEVAL_CONFIG }}"  # the absolute path of a project's worldeval.yaml

pull: []  # the worker runs the installed package

deployments:
  - {<<: *project, name: prepare, entrypoint: "worldeval.flows.prepare.prepare"}
  - {<<: *project, name: train, entrypoint: "worldeval.flows.train.train"}
  - <<: *project
    name: evaluate
    entrypoint: worldeval.flows.evaluate.evaluate
    parameters: {<<: *parameters, adapter: pinned}  # so that no form starts a fine-tune by surprise
  - <<: *project
    name: nightly
    entrypoint: worldeval.flows.nightly.nightly
    concurrency_limit: 1
    schedules: [{cron: "0 2 * * *", timezone: UTC}]
