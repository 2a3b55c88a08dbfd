# The time and memory of `cuload-gen needs` on large inputs.

.PHONY: bench-needs
bench-needs:
	PYTHONPATH=gen $(PYTHON) tools/bench/needs.py

BENCHES    += bench-needs
MYPY_FILES += tools/bench/needs.py
