"""Times teardown against kubectl, Helm and bare requests. Run it with `make bench`."""
