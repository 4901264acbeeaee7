"""The built-in loaders. The worker imports them in the policy's interpreter, so they import nothing of WorldEval."""
