# CHOCO-SGD on handwritten digits: eight agents on a ring, with skewed shards, each sending a tenth of its changes.
agents: 8
rounds: 600
evaluate_every: 50
task:
  kind: classification
  data: {kind: digits}
  partition: {kind: dirichlet, alpha: 1.0}
  model: {kind: mlp, widths: [64]}
  batch_size: 32
optimizer: {kind: sgd, lr: 0.2, schedule: {kind: cosine}}
topology: {kind: ring}
algorithm: {kind: choco, compressor: {kind: top-k, fraction: 0.1}}
