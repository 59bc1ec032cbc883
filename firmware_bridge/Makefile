# make             the example, in $(BUILD)
# make checked     the example and the tests' twin, under the address and undefined-behaviour sanitizers
# make cortex-m    the library for a Cortex-M. For another compiler: ARM_CC="clang --target=arm-none-eabi -mcpu=cortex-m0"
BUILD ?= build
ARM_CC ?= arm-none-eabi-gcc -mthumb -mcpu=cortex-m4
STRICT = -std=c99 -pedantic -Wall -Wextra -Wconversion -Wsign-conversion -Wshadow -Wdouble-promotion -Wvla -Werror -I.
SANITIZE = -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
LIBRARY = edgeosr_bridge.c edgeosr_bridge.h

.PHONY: all checked cortex-m
all: $(BUILD)/front_end
checked: $(BUILD)/front_end-checked $(BUILD)/twin-checked
cortex-m: $(BUILD)/edgeosr_bridge-cortex-m.o

$(BUILD)/front_end: example/front_end.c $(LIBRARY) | $(BUILD)
	$(CC) $(STRICT) -O2 $(filter %.c,$^) -lm -o $@

$(BUILD)/front_end-checked: example/front_end.c $(LIBRARY) | $(BUILD)
	$(CC) $(STRICT) $(SANITIZE) $(filter %.c,$^) -lm -o $@

$(BUILD)/twin-checked: tests/twin.c $(LIBRARY) | $(BUILD)
	$(CC) $(STRICT) $(SANITIZE) $(filter %.c,$^) -o $@

$(BUILD)/edgeosr_bridge-cortex-m.o: $(LIBRARY) | $(BUILD)
	$(ARM_CC) $(STRICT) -Os -ffreestanding -c $< -o $@

$(BUILD):
	mkdir -p $@
