"""Many runs from one study: a grid of specs, over several seeds."""
