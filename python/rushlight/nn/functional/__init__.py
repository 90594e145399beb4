"""The functions behind the layers of `nn`."""
