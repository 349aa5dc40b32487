"""phytoscope's speed: beside its peers, and in everything else that people wait for."""
