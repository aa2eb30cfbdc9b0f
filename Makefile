BIN := .venv/bin

.PHONY: demo install test lint bench lab secrets dev

demo: install
	@$(BIN)/ddsq demo

install:
	@scripts/install

dev:
	@scripts/install dev

# More test processes than cores, because most of them wait on real servers and leases.
test: dev
	$(BIN)/pytest --numprocesses 6 --dist worksteal -q

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: dev
	$(BIN)/python -m benchmarks $(ONLY)

lab: dev
	$(BIN)/python -m lab $(ONLY)

secrets:
	@workers/make-secrets $(SERVER)
