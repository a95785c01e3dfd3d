# What a sparse subnetwork learns for its bytes, beside dense and compressed training.
base:
  agents: 8
  rounds: 1000
  evaluate_every: 100
  task:
    kind: classification
    data: {kind: fashion-mnist}
    model: {kind: mlp, widths: [512]}
    batch_size: 128
  optimizer: {kind: sgd, lr: 0.1, schedule: {kind: steps, rounds: [750], factor: 0.1}}
  topology: {kind: ring}
seeds: 5
short:
  seeds: 1
parts:
  methods:
    cases:
      dpsgd: {}
      dpsgd, width 52: {task.model.widths: [52]} # as many parameters as a ticket of 10%
      choco, top 1%: {algorithm: {kind: choco, compressor: {kind: top-k, fraction: 0.01}}}
      lottery, 10%: {algorithm: {kind: lottery, density: 0.1}}
      lottery, 2%: {algorithm: {kind: lottery, density: 0.02}}
      random mask, 10%: {algorithm: {kind: lottery, density: 0.1, search: random}}
      random mask, 2%: {algorithm: {kind: lottery, density: 0.02, search: random}}
    figures:
      bytes:
        kind: lines
        x: bytes_sent
        y: [accuracy, loss]
        names: &names {accuracy: mean test accuracy, loss: training loss, algorithm.search: search}
  searches:
    cases:
      by one agent: {algorithm: {kind: lottery, density: 0.1, searchers: one}}
      by all: {algorithm: {kind: lottery, density: 0.1, searchers: all}}
    grid:
      algorithm.search: [edge-popup, supermask, iterative]
    short:
      base.rounds: 500
      base.evaluate_every: 75
      base.task.model.widths: [128]
      base.optimizer.schedule.rounds: [375]
    figures:
      rounds: {kind: lines, x: round, y: accuracy, panels: case, names: *names}
