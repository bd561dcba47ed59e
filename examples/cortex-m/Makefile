# make MODEL=keywords.tflite: compiles an int8 keyword model, and runs it on an emulated Cortex-M4.
RUNNEL ?= ../../build/runnel
OUT ?= ../../build/cortex-m
MODEL ?= $(OUT)/keywords.tflite
PYTHON ?= python3
FLAGS = -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -Os -Wall -Wextra -Werror -ffunction-sections

run: $(OUT)/keywords.elf
	qemu-system-arm -M mps2-an386 -display none -semihosting -kernel $<

$(OUT)/keywords.tflite: model.py
	mkdir -p $(OUT)
	$(PYTHON) model.py $@

$(OUT)/keywords.elf: $(MODEL) main.c board.ld
	$(RUNNEL) compile $(MODEL) -o $(OUT) --name keywords --target portable
	arm-none-eabi-gcc $(FLAGS) -I$(OUT) main.c $(OUT)/keywords.c -nostartfiles -T board.ld \
	  -Wl,--gc-sections -lm -o $@
	arm-none-eabi-size -A $@ | grep -E 'text|rodata|bss'

.PHONY: run
