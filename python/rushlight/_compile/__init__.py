"""What `compile` does in Python. It is loaded when the first function is compiled."""
