/* A risk check: after each batch of amendments, add up the value of every order in the book.
 * Build: cc -O2 -g examples/orders.c -o orders */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { ORDERS = 1000000, BATCHES = 200, AMENDMENTS = 100 };

struct order {
    uint64_t id;
    char symbol[16];
    uint32_t price;
    uint32_t quantity;
    uint64_t placed_at;
    char account[24];
    char note[64];
};

static uint64_t exposure(const struct order *orders) {
    uint64_t total = 0;
    for (size_t i = 0; i < ORDERS; i++)
        total += (uint64_t)orders[i].price * orders[i].quantity;
    return total;
}

int main(void) {
    struct order *orders = calloc(ORDERS, sizeof *orders);
    if (!orders) return 1;
    for (size_t i = 0; i < ORDERS; i++) {
        orders[i].id = i;
        orders[i].price = 100 + rand() % 900;
        orders[i].quantity = 1 + rand() % 50;
    }

    uint64_t peak = 0;
    for (int batch = 0; batch < BATCHES; batch++) {
        for (int i = 0; i < AMENDMENTS; i++) orders[rand() % ORDERS].quantity += 1;
        uint64_t total = exposure(orders);
        if (total > peak) peak = total;
    }
    printf("peak exposure %" PRIu64 "\n", peak);
    free(orders);
}
