"""From plant photos to a disease detector and classifier whose score can be trusted."""
