"""Formulas from the command line: a parser and a bytecode interpreter."""
