"""Remove things from Kubernetes clusters completely, in an order that works."""
