"""Strategies and baselines side by side on a mock plant, without sockets."""
