from packages.conftest import consumer, repository

__all__ = ["consumer", "repository"]
