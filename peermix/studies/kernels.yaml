# How far agents that learn kernel expansions disagree, by kernel and by the penalty's schedule.
base:
  agents: 20
  rounds: 2000
  evaluate_every: 50
  task: {kind: classification, data: {kind: gaussian-mixture}}
  topology: {kind: random, p: 0.2}
  algorithm: {kind: kernel}
cases:
  no penalty: {algorithm.penalty.weight: 0}
  constant: {algorithm.penalty.weight: 0.01, algorithm.penalty.factor: 1}
  growing: {algorithm.penalty.weight: 0.01}
grid:
  algorithm.kernel: [linear, chi2, rbf, gaussian]
seeds: 10
short:
  seeds: 2
  base.rounds: 600
  base.evaluate_every: 25
  base.algorithm.penalty.every: 100 # so that c still reaches its cap
figures:
  disagreement:
    kind: lines
    x: round
    y: disagreement
    panels: case
    names: &names
      algorithm.kernel: kernel
      case: penalty
      accuracy: mean test accuracy
      dictionary_size: points in a dictionary
      output_size: size of the outputs
  schedules: {kind: lines, x: round, y: disagreement, panels: algorithm.kernel, names: *names}
  # Functions that stay near zero agree without learning, so disagreement is read beside these.
  learning:
    kind: lines
    x: round
    y: [accuracy, output_size, dictionary_size]
    panels: case
    y_scale: linear
    names: *names
