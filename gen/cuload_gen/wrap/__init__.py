"""From the headers that a user has to the model of a wrapped library. It needs libclang."""
