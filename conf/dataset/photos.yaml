# The workspace's own data/ folder.
name: photos
