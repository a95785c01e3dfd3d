# Every attack against every aggregator. `--set only=quadratics`, `insider` or `networks` runs one part.
parts:
  quadratics:
    base:
      agents: 50
      rounds: 10000
      task: {kind: quadratic}
      optimizer: {kind: sgd, lr: 0.001}
      topology: {kind: random, p: 0.1}
      algorithm: {kind: dpsgd}
    cases:
      no attacker: {}
      constant: {adversary: {added: 1, attack: constant}}
      equivocate: {adversary: {added: 1, attack: equivocate}}
      stealth: {adversary: {added: 1, attack: stealth}}
      dissensus: {adversary: {added: 1, attack: dissensus}}
      alie: {adversary: {added: 1, attack: alie}}
      ipm: {adversary: {added: 1, attack: ipm}}
      sign-flip: {adversary: {added: 1, attack: sign-flip}}
      noise: {adversary: {added: 1, attack: noise}}
      nan: {adversary: {added: 1, attack: nan}}
      silent: {adversary: {added: 1, attack: silent}}
    grid:
      aggregator: [mean, median, trimmed-mean, bridge, ios, nearest, {kind: clipped, radius: 0.3}, guarded]
    seeds: 20
    figures:
      error: &error
        kind: heatmap
        rows: aggregator
        columns: case
        metric: rms
        average: rms
        limits: [0.1, 1000]
        names: {case: attack, rms: distance from the optimum}
  # The added attacker above is a hub, and so has little weight with each victim. This one is an ordinary neighbour.
  insider:
    base:
      agents: 50
      rounds: 10000
      task: {kind: quadratic}
      optimizer: {kind: sgd, lr: 0.001}
      topology: {kind: regular, degree: 6}
    cases:
      constant: {adversary: {agents: [0], attack: constant}}
      stealth: {adversary: {agents: [0], attack: stealth}}
      dissensus: {adversary: {agents: [0], attack: dissensus}}
      ipm: {adversary: {agents: [0], attack: ipm}}
    grid:
      aggregator: [trimmed-mean, {kind: clipped, radius: 0.3}, guarded]
    seeds: 20
    figures:
      error: *error
  networks:
    base:
      agents: 16
      rounds: 1000
      task:
        kind: classification
        data: {kind: fashion-mnist}
        partition: {kind: dirichlet, alpha: 1}
        model: {kind: mlp, widths: [128]}
        batch_size: 128
      optimizer: {kind: sgd, lr: 0.1, schedule: {kind: steps, rounds: [750], factor: 0.1}}
      topology: {kind: regular, degree: 6}
      algorithm: {kind: dpsgd}
    cases:
      no attacker: {}
      constant: {adversary: {agents: [0, 1], attack: constant}}
      equivocate: {adversary: {agents: [0, 1], attack: equivocate}}
      stealth: {adversary: {agents: [0, 1], attack: stealth}}
      dissensus: {adversary: {agents: [0, 1], attack: dissensus}}
      alie: {adversary: {agents: [0, 1], attack: alie}}
      ipm: {adversary: {agents: [0, 1], attack: ipm}}
      sign-flip: {adversary: {agents: [0, 1], attack: sign-flip}}
      label-flip: {adversary: {agents: [0, 1], attack: label-flip}}
      noise: {adversary: {agents: [0, 1], attack: noise}}
      nan: {adversary: {agents: [0, 1], attack: nan}}
      silent: {adversary: {agents: [0, 1], attack: silent}}
    grid:
      aggregator:
        - mean
        - median
        - {kind: trimmed-mean, trim: 2}
        - {kind: bridge, trim: 2}
        - {kind: ios, trim: 2}
        - {kind: nearest, trim: 2}
        - {kind: clipped, radius: 0.1}
        - guarded
    figures:
      accuracy:
        kind: heatmap
        rows: aggregator
        columns: case
        metric: accuracy
        limits: [0.5, 0.9]
        names: {case: attack, accuracy: mean test accuracy}
