"""Measurements that are taken at each checkpoint."""
