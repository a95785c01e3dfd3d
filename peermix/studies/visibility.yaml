# How much of the others' data an agent of inex sees, and what that buys, on skewed Fashion-MNIST.
base:
  rounds: 1000
  task:
    kind: classification
    data: {kind: fashion-mnist}
    partition: {kind: dirichlet, alpha: 0.3}
    model: {kind: mlp, widths: [128]}
    batch_size: 128
  optimizer: {kind: sgd, lr: 0.1, schedule: {kind: steps, rounds: [750], factor: 0.1}}
  algorithm: {kind: inex}
cases:
  index, ring: {algorithm.send: index, topology: ring}
  index, degree 4: {algorithm.send: index, topology: {kind: circulant, offsets: [1, 2]}}
  probe, ring: {topology: ring}
  probe, degree 4: {topology: {kind: circulant, offsets: [1, 2]}}
  local: {algorithm: local}
grid:
  agents: [8, 12]
seeds: 5
short:
  seeds: 1
  base.rounds: 400
  base.task.model.widths: [64]
  base.optimizer.schedule.rounds: [300]
figures:
  visibility:
    kind: lines
    x: case
    y: [visibility, accuracy]
    names: {visibility: share of all samples seen, accuracy: mean test accuracy, case: what is sent}
