# Whether agents that exchange outputs learn CIFAR-10, for how many bytes, and how often they diverge.
base:
  agents: 8
  epochs: 100
  task:
    kind: classification
    data: {kind: cifar10}
    model: {kind: mlp, widths: [512]}
    batch_size: 128
  optimizer: {kind: sgd, lr: 0.1, schedule: {kind: steps, epochs: [75], factor: 0.1}}
  topology: {kind: ring}
short:
  base.task.model.widths: [64]
parts:
  methods:
    cases:
      inex probe: {algorithm: inex}
      inex index: {algorithm: {kind: inex, send: index}}
      inex index, logits: {algorithm: {kind: inex, send: index, penalty: {kind: logits, weight: 0.01}}}
      choco top 1%: {algorithm: {kind: choco, compressor: {kind: top-k, fraction: 0.01}}}
      local: {algorithm: local}
    grid:
      task.partition: [iid, &skewed {kind: dirichlet, alpha: 0.3}]
    seeds: 5
    short:
      seeds: 1
      base.epochs: 4
      base.optimizer.schedule.epochs: [3]
    figures:
      accuracy:
        kind: lines
        x: bytes_sent
        y: accuracy
        panels: task.partition
        names: &names
          {accuracy: mean test accuracy, loss: training loss, algorithm.penalty: penalty}
  stability:
    cases:
      probe: {algorithm: inex, task.partition: *skewed}
      index: {algorithm: {kind: inex, send: index}, task.partition: *skewed}
    grid:
      algorithm.penalty: [distill, probabilities, logits]
    seeds: 20
    short:
      base.epochs: 1
      base.task.model.widths: [32]
    figures:
      # A loss can explode for hundreds of rounds before it overflows and counts as diverged.
      diverged: {kind: lines, x: algorithm.penalty, y: [diverged, loss], names: *names}
