"""Training across sites that own their data: what they agree on beforehand, and what a run asks of each."""
