# Never add -ffast-math: it removes the check that a command is finite.
CFLAGS += -std=c11 -O2 -Wall -Wextra -Wpedantic -Wconversion
LDLIBS += -lzmq -lm

all: camera mirror

camera mirror: %: %.c message.h
	$(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $< $(LDLIBS)

clean:
	$(RM) camera mirror

.PHONY: all clean
