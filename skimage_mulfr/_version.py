"""The version, which is recorded beside scores because releases may change them."""

__version__ = "0.2.0"
