CFLAGS += -std=c11 -O3 -Wall -Wextra -Wpedantic -Wconversion $(shell pkg-config --cflags aortc)

integrator.so: integrator.c
	$(CC) $(CFLAGS) -shared -fPIC -o $@ $<

clean:
	$(RM) integrator.so

.PHONY: clean
