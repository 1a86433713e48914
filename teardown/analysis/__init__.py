"""Facts about a cluster, with no plan in sight."""
