"""Where photos come from: the demo, the public data sets and the workspace's own folder."""
