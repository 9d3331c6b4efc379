/* Allocates one block. */
#include "probe.h"

int main(void) {
    char *block = malloc(10);
    probe("block", block);
    free(block);
}
