"""Search methods that apply to any problem."""
