# Whether wider models do better under CHOCO-SGD, when a message holds k values whatever the width.
base:
  agents: 8
  epochs: 250
  evaluate_every: 489 # ten epochs
  task:
    kind: classification
    data: {kind: cifar10}
    model: {kind: two-layer}
    batch_size: 128
  optimizer: {kind: sgd, lr: 0.1, schedule: {kind: steps, epochs: [100, 150, 200], factor: 0.1}}
  topology: {kind: ring}
  algorithm: {kind: choco}
cases:
  top-k, γ = 0.0375: {algorithm.compressor: {kind: top-k}, algorithm.gamma: 0.0375, critical_distance: true}
  top-k, default γ: {algorithm.compressor: {kind: top-k}}
  rand-k, γ = 0.0375: {algorithm.compressor: {kind: rand-k}, algorithm.gamma: 0.0375}
  rand-k, default γ: {algorithm.compressor: {kind: rand-k}}
grid:
  algorithm.compressor.k: [100, 10000]
  task.model.width: [128, 256, 512, 1024, 2048]
short:
  only: cifar10
  base.epochs: 2.5
  base.evaluate_every: 41
  base.optimizer.schedule.epochs: [1, 1.5, 2]
  grid.algorithm.compressor.k: [1000]
  grid.task.model.width: [8, 32, 128]
parts:
  cifar10:
    figures:
      loss-top-k: &loss
        kind: lines
        x: bytes_sent
        y: loss
        where: {case: ["top-k, γ = 0.0375", "top-k, default γ"]}
        panels: case
        y_scale: log
        names: &names
          algorithm.compressor.k: k
          task.model.width: width
          loss: training loss
          consensus: consensus Υ
          accuracy: mean test accuracy
          consensus_distance: consensus distance
          critical_distance: critical distance
      loss-rand-k: {<<: *loss, where: {case: ["rand-k, γ = 0.0375", "rand-k, default γ"]}}
      consensus:
        kind: lines
        x: task.model.width
        y: consensus
        at: [0.2, 0.4, 0.8]
        panels: case
        x_scale: log
        y_scale: log
        names: *names
      accuracy: &accuracy
        {kind: lines, x: task.model.width, y: accuracy, panels: algorithm.compressor.k, x_scale: log, names: *names}
      critical:
        kind: lines
        x: round
        y: [consensus_distance, critical_distance]
        where: {case: "top-k, γ = 0.0375"}
        panels: algorithm.compressor.k
        y_scale: log
        names: *names
  cifar10-1:
    cases:
      top-k, γ = 0.0375:
        {algorithm.compressor: {kind: top-k}, algorithm.gamma: 0.0375, task.test_data: {kind: cifar10.1}}
    figures:
      accuracy: *accuracy
