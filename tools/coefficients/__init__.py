"""The polynomials and constants of src/math, a module for each header."""
