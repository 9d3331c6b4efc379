/* Each marked line lists the walks of its accesses. */
#include <stddef.h>
#include <stdint.h>

struct item { struct item *next; uint64_t key, value; char rest[104]; };
void consume(void *);

uint64_t sweep(struct item *items, size_t n) {
    uint64_t sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += items[i].key * items[i].value; // Fixed(128)
    return sum;
}

uint64_t backwards(uint32_t *words, size_t n) {
    uint64_t sum = 0;
    while (n--)
        sum = sum * 3 + words[n]; // Fixed(-4)
    return sum;
}

uint64_t wrapping(uint64_t *ring, size_t mask, size_t n) {
    uint64_t sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += ring[i * 8 & mask]; // Fixed(64)
    return sum;
}

uint64_t column(uint64_t *matrix, size_t width, size_t n) {
    uint64_t sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += matrix[i * width]; // Steady
    return sum;
}

uint64_t at_random(uint64_t *table, size_t mask, size_t n) {
    uint64_t sum = 0, state = 1;
    while (n--) {
        state = state * 6364136223846793005u + 1;
        sum += table[state >> 32 & mask]; // Hashed
    }
    return sum;
}

uint64_t indirect(uint64_t *table, uint32_t *indices, size_t n) {
    uint64_t sum = 0;
    for (size_t i = 0; i < n; i++)
        sum += table[indices[i]]; // Fixed(4), Loaded
    return sum;
}

uint64_t chain(struct item *item) {
    uint64_t sum = 0;
    while (item) {
        sum += item->value; // Chained
        item = item->next; // Chained
    }
    return sum;
}

uint32_t window(uint32_t *links, uint32_t at, uint32_t start, uint32_t size) {
    while (at > 1)
        at = links[at < start ? at + size : at]; // Chained
    return at;
}

uint64_t once(struct item *item) { return item->value; } // Unknown

void passed(struct item *items, size_t n) {
    for (size_t i = 0; i < n; i++)
        if (items[i].key) // Fixed(128) escapes
            consume(&items[i]);
}

int main(void) {}
