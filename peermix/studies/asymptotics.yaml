# How the error scales with the agents, the density, the attackers and the rounds, at constant and decaying steps.
base:
  agents: 50
  rounds: 10000
  task: {kind: quadratic}
  optimizer: {kind: sgd, lr: 0.05}
  topology: {kind: random, p: 0.5}
  algorithm: {kind: dpsgd}
cases:
  no attacker: {}
  one constant attacker, trimmed:
    adversary: {added: 1, attack: constant}
    aggregator: trimmed-mean
seeds: 20
parts:
  agents:
    grid:
      agents: [16, 32, 64, 128]
      # Under 1/t the start fades as t^(−lr · timescale · curvature). The curvature is about 2/3, so that is fast.
      optimizer.schedule: &schedules [constant, {kind: inverse-sqrt, timescale: 100}, {kind: inverse, timescale: 100}]
    figures:
      error: &error
        kind: lines
        x: agents
        y: rms
        panels: case
        average: rms
        slopes_from: 0
        names: {rms: distance from the optimum, agents: agents N, topology.p: edge probability p, case: attackers}
  density:
    grid:
      topology.p: [0.1, 0.15, 0.25, 0.4, 0.6, 0.8]
      optimizer.schedule: *schedules
    figures:
      error: {<<: *error, x: topology.p}
  attackers:
    cases:
      1: {adversary: {added: 1, attack: constant}, aggregator: {kind: trimmed-mean, trim: 1}}
      2: {adversary: {added: 2, attack: constant}, aggregator: {kind: trimmed-mean, trim: 2}}
      4: {adversary: {added: 4, attack: constant}, aggregator: {kind: trimmed-mean, trim: 4}}
      8: {adversary: {added: 8, attack: constant}, aggregator: {kind: trimmed-mean, trim: 8}}
    grid:
      optimizer.schedule: *schedules
    figures:
      error: {<<: *error, x: case, panels: null}
  rounds:
    grid:
      optimizer.schedule: *schedules
    figures:
      error: {<<: *error, x: round, slopes_from: 3000}
