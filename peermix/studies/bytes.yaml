# What every method's accuracy costs in bytes, on skewed Fashion-MNIST. Each has its defaults.
base:
  agents: 8
  rounds: 1000
  evaluate_every: 100
  task:
    kind: classification
    data: {kind: fashion-mnist}
    partition: {kind: dirichlet, alpha: 0.3}
    model: {kind: mlp, widths: [128]}
    batch_size: 128
  optimizer: {kind: sgd, lr: 0.1, schedule: {kind: steps, rounds: [750], factor: 0.1}}
  topology: {kind: ring}
cases:
  local: {algorithm: local}
  allreduce: {algorithm: allreduce}
  dpsgd: {algorithm: dpsgd}
  choco: {algorithm: choco}
  lottery: {algorithm: lottery}
  inex probe: {algorithm: inex}
  inex index: {algorithm: {kind: inex, send: index}}
  adpsgd: {algorithm: adpsgd}
  gradient-tracking: {algorithm: gradient-tracking}
  quasi-global: {algorithm: quasi-global}
  deepsqueeze: {algorithm: deepsqueeze}
  push-sum: {algorithm: push-sum}
  kernel: {algorithm: kernel, task.batch_size: 16} # each sample takes a whole step
seeds: 5
short:
  seeds: 1
  base.rounds: 300
  base.evaluate_every: 60
  base.task.batch_size: 64
  base.task.model.widths: [64]
  base.optimizer.schedule.rounds: [225]
figures:
  accuracy: {kind: lines, x: bytes_sent, y: accuracy, names: {accuracy: mean test accuracy, case: method}}
