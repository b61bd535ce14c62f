/* Lets the tests run a macOS library's own code on Linux. The library imports nothing, so loading
 * is copying it into memory and adding its address to its pointers.
 *
 * BD_MACH_O names the library. Standard input gives, in hexadecimal, the offsets of the functions
 * below, and then those of the pointers. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "engine.h"

enum { DESCRIBE, KNOWN_ANSWER, RUN, RUN_SHARE, FUNCTIONS, MOST_BYTES = 8 << 20 };

typedef int64_t function(int64_t, int64_t, int64_t, int64_t);

static function *functions[FUNCTIONS];

__attribute__((constructor)) static void load(void) {
  const int access = PROT_READ | PROT_WRITE | PROT_EXEC;
  char *image = mmap(NULL, MOST_BYTES, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  FILE *file = fopen(getenv("BD_MACH_O"), "rb");
  if (image == MAP_FAILED || !file || !fread(image, 1, MOST_BYTES, file)) abort();
  fclose(file);
  size_t offset;
  for (int i = 0; scanf("%zx", &offset) == 1; i++) {
    if (i < FUNCTIONS) {
      functions[i] = (function *)(image + offset);
    } else {
      *(uintptr_t *)(image + offset) += (uintptr_t)image;
    }
  }
  __builtin___clear_cache(image, image + MOST_BYTES);
}

#define FORWARD(name, index) \
  int64_t name(int64_t a, int64_t b, int64_t c, int64_t d) { return functions[index](a, b, c, d); }

FORWARD(bd_describe, DESCRIBE)
FORWARD(bd_known_answer, KNOWN_ANSWER)
FORWARD(bd_run, RUN)
FORWARD(bd_run_share, RUN_SHARE)
