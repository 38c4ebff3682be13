CFLAGS += -std=c11 -O2 -Wall -Wextra -Wpedantic -Wconversion $(shell pkg-config --cflags aortc)
# The run path finds the library under any prefix.
LDLIBS += $(shell pkg-config --libs aortc) -Wl,-rpath,$(shell pkg-config --variable=libdir aortc)

all: camera mirror

clean:
	$(RM) camera mirror

.PHONY: all clean
