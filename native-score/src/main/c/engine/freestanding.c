/* What a compiler may call unasked, as the engine links to no library. */
#include <stddef.h>

/* Volatile, or these loops would become calls to themselves. */
void *memset(void *to, int value, size_t bytes) {
  for (volatile char *next = to; bytes > 0; bytes--) *next++ = (char)value;
  return to;
}

void *memcpy(void *to, const void *from, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) ((volatile char *)to)[i] = ((const char *)from)[i];
  return to;
}

#ifdef __APPLE__
void bzero(void *to, size_t bytes) { memset(to, 0, bytes); }
void __bzero(void *to, size_t bytes) { memset(to, 0, bytes); }
#endif

#ifdef _WIN32
/* Windows grows a stack by one guard page at a time, so a function with a large frame first has
 * its pages touched in order. The frame's size comes in rax, and no register may change. */
__attribute__((naked)) void ___chkstk_ms(void) {
  __asm__(
      "  push %rcx\n"
      "  xor %ecx, %ecx\n"
      "1:\n"
      "  neg %rcx\n"
      "  testb $0, (%rsp, %rcx)\n"
      "  neg %rcx\n"
      "  add $4096, %rcx\n"
      "  cmp %rax, %rcx\n"
      "  jb 1b\n"
      "  mov %rax, %rcx\n"
      "  neg %rcx\n"
      "  testb $0, (%rsp, %rcx)\n"
      "  pop %rcx\n"
      "  ret\n");
}

/* The loader's entry point. There is nothing to set up. */
int DllMainCRTStartup(void) { return 1; }
#endif
