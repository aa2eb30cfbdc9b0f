"""From requirements to the configurations that meet them."""
