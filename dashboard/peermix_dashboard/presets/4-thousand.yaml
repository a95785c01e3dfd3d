# Agreement spreads slowly over a large torus.
name: A thousand agents
agents: 1000
rounds: 20000
evaluate_every: 500
task: {kind: quadratic}
optimizer: {kind: sgd, lr: 0.0005}
topology: {kind: torus}
algorithm: {kind: dpsgd}
