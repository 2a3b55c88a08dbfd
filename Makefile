# `make help` lists the commands. Each part of the project keeps its rules in mk/.

PYTHON  ?= python3
CFLAGS  ?= -O2 -g
BUILD   ?= build
CACHE   ?= .cache
VERSION := $(shell cat VERSION)

WARNINGS := -Wall -Wextra -Wpedantic
COMPILE   = $(CC) $(WARNINGS) -Iinclude $(CPPFLAGS) $(CFLAGS)
LDLIBS   += -ldl
GENERATE  = PYTHONPATH=gen:tests $(PYTHON) -m cuload_gen.build

.DELETE_ON_ERROR:
.PHONY: all help clean
all: ## Build the pair, the libraries and the tools

# Every part uses the variables of FIRST. The parts in LAST collect what the others declare.
FIRST := mk/setup.mk mk/library.mk mk/ready.mk mk/fake.mk
LAST  := mk/test.mk mk/lint.mk
include $(FIRST) $(filter-out $(FIRST) $(LAST),$(sort $(wildcard mk/*.mk))) $(LAST)

clean: ## Remove what was built, and keep what was downloaded
	rm -rf $(BUILD)

help: ## Show this list
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | sort | expand -t 12
