# Each agent holds one number. Inject an equivocator, watch them split, then switch the defence.
name: Attack playground
agents: 12
rounds: 500000
evaluate_every: 1000
sample_every: 100
task: {kind: quadratic}
optimizer: {kind: sgd, lr: 0.001}
topology: {kind: circulant, offsets: [1, 2, 3]}
algorithm: {kind: dpsgd}
aggregator: {kind: mean}
