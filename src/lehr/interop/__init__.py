"""Entry points with the interfaces of other libraries, so that users change one import."""
