"""Argo CD Applications, and Flux Kustomizations and HelmReleases."""
