"""From a model to draws: starts, the engines, and the one wrapper around them."""
