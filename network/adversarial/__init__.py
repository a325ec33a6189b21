"""The two-layer network of the paper on adversarial training, and its attacker."""
