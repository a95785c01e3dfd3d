# Whether agents that exchange outputs learn CIFAR-10, for how many bytes, and how often they diverge.
base:
  agents: 8
  epochs: 100
  evaluate_every: 245
  task:
    kind: classification
    data: {kind: cifar10}
    model: {kind: mlp, widths: [512]}
    batch_size: 128
  optimizer: {kind: sgd, lr: 0.1, schedule: {kind: steps, epochs: [75], factor: 0.1}}
  topology: {kind: ring}
cases:
  inex probe: {algorithm: inex}
  inex index: {algorithm: {kind: inex, send: index}}
  inex index, logits: {algorithm: {kind: inex, send: index, penalty: {kind: logits, weight: 0.01}}}
  inex probe, no safeguard: {algorithm: {kind: inex, safeguard: false}}
  choco top 1%: {algorithm: {kind: choco, compressor: {kind: top-k, fraction: 0.01}}}
  local: {algorithm: local}
grid:
  task.partition: [iid, {kind: dirichlet, alpha: 0.3}]
seeds: 10
short:
  seeds: 2
  base.epochs: 3
  base.evaluate_every: 100
  base.task.model.widths: [64]
  base.task.batch_size: 64
  base.optimizer.schedule.epochs: [2.25]
figures:
  accuracy:
    kind: lines
    x: bytes_sent
    y: accuracy
    panels: task.partition
    names: &names {accuracy: mean test accuracy, task.partition: shards, case: method}
  # A loss can explode for hundreds of rounds before it overflows and counts as diverged.
  stability: {kind: lines, x: case, y: [diverged, loss], y_scale: log, names: *names}
