/* Has an allocator of its own. */
#include "probe.h"

static _Alignas(16) char arena[1 << 20];
static size_t used;

void *malloc(size_t size) { return arena + (used += (size + 15) & ~15) - ((size + 15) & ~15); }
void free(void *block) { KEEP(block); }

int main(void) { probe("stack", __builtin_frame_address(0)); }
