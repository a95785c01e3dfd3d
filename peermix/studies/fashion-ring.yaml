# The reference workload: Fashion-MNIST on a ring of eight, sending 1% of the changes.
# It downloads the data unless you add --set task.data.path=FOLDER.
agents: 8
rounds: 1000
evaluate_every: 250
task:
  kind: classification
  data: {kind: fashion-mnist}
  model: {kind: mlp, widths: [512]}
  batch_size: 128
optimizer: {kind: sgd, lr: 0.1, schedule: {kind: steps, rounds: [750], factor: 0.1}}
topology: {kind: ring}
algorithm: {kind: choco, compressor: {kind: top-k, fraction: 0.01}}
