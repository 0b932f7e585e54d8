PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
RUN := $(UV) run --frozen --python $(PYTHON)

.PHONY: demo test bench chaos chaos-upgrade

demo: $(UV)
	@$(RUN) paidonce up --demo $(if $(PORT),--port $(PORT))

test: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports
	$(RUN) pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

bench: $(UV)
	@$(RUN) python -m bench $(ARGS)

chaos: $(UV)
	@$(RUN) python -m chaos $(ARGS)

chaos-upgrade: $(UV)
	@$(RUN) python -m chaos.upgrade $(ARGS)

.tools/bin/uv:
	$(PYTHON) scripts/get_uv.py .tools
