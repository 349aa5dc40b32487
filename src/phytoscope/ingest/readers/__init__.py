"""One small reader per annotation format. They report what a file says and repair nothing."""
