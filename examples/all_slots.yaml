# A kind from a plugin in every slot that `choco` has. docs/plugins.md gives the command.
agents: 4
rounds: 400
task:
  kind: classification
  data: spirals
  model: gated-mlp
optimizer: {kind: adam, lr: 0.02}
topology: hypercube
algorithm: {kind: choco, compressor: half}
aggregator: {kind: trust-radius, radius: 5}
adversary: {added: 1, attack: {kind: shift, by: 10}}
