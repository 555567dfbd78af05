"""One fit, the callbacks that serve it, and the contract that every model must meet."""
