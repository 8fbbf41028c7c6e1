"""The edges of cj-plugin. Each adapter is a plugin, found as a third party's would be."""
