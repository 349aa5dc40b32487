"""Running DVC experiments side by side, and tabulating them."""
