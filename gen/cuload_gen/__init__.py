"""The generator of cuload: from the spec and its rules to the C pair and the bindings."""
