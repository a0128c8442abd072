# Each target runs a task of tools/tasks.py, which first installs what it needs.
# PORT=/dev/ttyUSB0 replays on a serial port; BAUD= sets its rate, and DENSE=1 adds the dense pass.
# MODEL= replays a model's own logits in place of one suite's stand-in rows.
# `make flash BOARD=B` also takes VOCAB=, GRAMMAR=, TOOL=, DRIVE=, DRY_RUN=1, and PORT= to verify.
# `make demo` runs the tiny assistant on an emulator. It takes ASK="a sentence" and BOARD=.
PYTHON ?= python3
TASK = @$(PYTHON) -m tools

# Pass the variables of make's command line, and no others, to the tasks as TOKMOTE_MAKE_NAME.
# $(value) keeps make and the shell from expanding them.
$(foreach name,$(.VARIABLES),$(if $(findstring command line,$(origin $(name))), \
	$(eval export TOKMOTE_MAKE_$(name) = $$(value $(name)))))

# Make would expand these as it exported them under their own names.
unexport ASK BOARD DRIVE GRAMMAR MODEL PORT SUITE VOCAB

TASKS = demo demo-figures flash test lint format bench accuracy fuzz coverage mutants \
	cross-build tables expected-ids record-traces
REPLAYS = $(addprefix test-mcu-e2e-,replay-all tokenizer sampler lazy tools confidence replay \
	replay-gemma3 replay-gemma3-spm replay-granite replay-llama3 replay-long replay-mtmd \
	replay-smollm2 assistant)

test-mcu-e2e-replay-all:        SUITES = qwen3 gemma3 llama3 long
test-mcu-e2e-tokenizer:         SUITES = tokenizer-bpe tokenizer-spm tokenizer-nfc tokenizer-spaces
test-mcu-e2e-sampler:           SUITES = sampler
test-mcu-e2e-lazy:              SUITES = lazy
test-mcu-e2e-confidence:        SUITES = confidence
test-mcu-e2e-tools:             SUITES = tools
test-mcu-e2e-assistant:         SUITES = assistant
test-mcu-e2e-replay:            SUITES = qwen3
test-mcu-e2e-replay-gemma3:     SUITES = gemma3
test-mcu-e2e-replay-gemma3-spm: SUITES = gemma3-spm
test-mcu-e2e-replay-granite:    SUITES = granite
test-mcu-e2e-replay-llama3:     SUITES = llama3
test-mcu-e2e-replay-long:       SUITES = long
test-mcu-e2e-replay-mtmd:       SUITES = mtmd
test-mcu-e2e-replay-smollm2:    SUITES = smollm2

.PHONY: help $(TASKS) $(REPLAYS) test-mcu-e2e-boards test-mcu-e2e
.NOTPARALLEL:

help:
	@printf '%s\n' $(REPLAYS) test-mcu-e2e-boards test-mcu-e2e $(TASKS)

$(TASKS):
	$(TASK) $@

$(REPLAYS):
	$(TASK) replay --suites "$(SUITES)"

test-mcu-e2e-boards:
	$(TASK) boards

test-mcu-e2e:
	$(TASK) replay --suites replay --report TEST_REPORT.md
	$(TASK) boards
