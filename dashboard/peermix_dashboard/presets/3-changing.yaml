# The agents get new neighbours every 500 rounds.
name: Changing graph
agents: 24
rounds: 50000
evaluate_every: 500
task: {kind: quadratic}
optimizer: {kind: sgd, lr: 0.0001}
topology: {kind: resampled, graph: {kind: regular, degree: 3}, every: 500}
algorithm: {kind: dpsgd}
