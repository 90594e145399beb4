"""Turns the operator schema in ops/ into C++ and Python sources."""
