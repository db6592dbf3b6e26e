"""How figures, values, charts and trees are laid out for a page. No I/O."""
