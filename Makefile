.PHONY: try test setup
try:
	@scripts/try.sh
test:
	@scripts/test.sh
setup:
	@scripts/setup.sh
