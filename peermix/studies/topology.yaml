# How a graph's density decides what a liar can do: 4 settings, 20 densities, 4 step sizes and 100 seeds.
base:
  agents: 50
  rounds: 10000
  task: {kind: quadratic}
  optimizer: {kind: sgd}
  topology: {kind: random}
  weights: uniform
  algorithm: {kind: dpsgd}
cases:
  no attacker: {}
  one constant:
    adversary: {added: 1, attack: {kind: constant, value: 1.0e6}}
    aggregator: {kind: trimmed-mean, trim: 1}
  two constant:
    adversary: {added: 2, attack: {kind: constant, value: 1.0e6}}
    aggregator: {kind: trimmed-mean, trim: 2}
  one equivocating:
    adversary: {added: 1, attack: {kind: equivocate, value: 1.0e6}}
    aggregator: {kind: trimmed-mean, trim: 1}
grid:
  topology.p: [0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1]
  optimizer.lr: [0.01, 0.005, 0.002, 0.001]
seeds: 100
figures:
  density:
    kind: lines
    x: topology.p
    y: [sd, od, gap]
    panels: case
    average: absolute
    y_scale: log
    names: {topology.p: edge probability p, sd: "solution distance |sd|", od: objective distance od, gap: largest gap}
  trajectories:
    kind: trajectories
    where: {topology.p: [0.05, 0.1, 0.5], optimizer.lr: 0.001}
