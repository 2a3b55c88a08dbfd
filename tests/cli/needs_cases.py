"""What the tests of cuload-gen needs on sources share."""

# cuGreenCtxCreate and cuGreenCtxDestroy came with 12.4, cuLibraryUnload with 12.0, cuInit with 2.0.
NEW = "cuGreenCtxDestroy(g)"
HAS = "CULOAD_HAS(cuGreenCtxCreate)"


def symbols(calls):
    return [call["symbol"] for call in calls]
