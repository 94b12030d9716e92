"""Clients for TF Serving, and the HTTP gateway."""
