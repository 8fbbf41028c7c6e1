"""Apply, estimate, publish: the three steps that every adapter drives, through an `Engine`."""
