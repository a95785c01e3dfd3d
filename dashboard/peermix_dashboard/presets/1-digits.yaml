# Sixteen agents learn digits from skewed shards, for long enough to rewire or attack them.
name: Digits on a small world
agents: 16
rounds: 6000
evaluate_every: 100
sample_every: 10
task:
  kind: classification
  data: {kind: digits}
  partition: {kind: dirichlet, alpha: 0.3}
  model: {kind: mlp, widths: [64]}
optimizer: {kind: sgd, lr: 0.02}
topology: {kind: small-world}
algorithm: {kind: dpsgd}
