"""The scoring commands. Their imports are deferred, so that `--help` starts quickly."""
