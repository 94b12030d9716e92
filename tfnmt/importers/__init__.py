"""All that brings weights from outside: whole models as runs, and encoders that join a system."""
