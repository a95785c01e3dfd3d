# Fixed against changing graphs on skewed Fashion-MNIST: what new neighbours do for accuracy, and cost in bytes.
base:
  agents: 8
  rounds: 1000
  task:
    kind: classification
    data: {kind: fashion-mnist}
    partition: {kind: dirichlet, alpha: 0.3}
    model: {kind: mlp, widths: [128]}
    batch_size: 128
  optimizer: {kind: sgd, lr: 0.1, schedule: {kind: steps, rounds: [750], factor: 0.1}}
cases:
  # The first three have 16 edges in every round, so all that they differ by in bytes is catching up.
  fixed ring: {topology: ring}
  new ring every 50: {topology: {kind: resampled, graph: ring, every: 50}}
  new ring every round: {topology: {kind: resampled, graph: ring}}
  lossy ring: {topology: {kind: lossy, graph: ring, drop: 0.3}}
  matchings: {topology: matchings}
  one-peer exponential: {topology: one-peer-exponential}
grid:
  algorithm: [dpsgd, choco, {kind: inex, send: probe}, {kind: inex, send: index}]
seeds: 5
short:
  seeds: 1
  base.rounds: 200
  base.task.batch_size: 64
  base.task.model.widths: [32]
  base.optimizer.schedule.rounds: [150]
figures:
  accuracy:
    kind: lines
    x: case
    y: accuracy
    names: &names {accuracy: mean test accuracy, case: graph}
  bytes: {kind: lines, x: case, y: bytes_sent, y_scale: log, names: *names}
