/* Blocks from C++'s operators and containers. */
#include "probe.h"
#include <memory>
#include <new>
#include <vector>

struct alignas(128) Wide { char bytes[256]; };

extern "C" FRAME void user() {
    auto *number = new long;
    probe("new", number);
    unsigned long deleted = (unsigned long)number;
    delete number;
    probe("deleted", deleted);
    probe("array", new (std::nothrow) int[50]);
    probe("aligned", new Wide);
    probe("strdup", strdup("text"));
    auto shared = std::make_shared<double>();
    probe("make_shared", shared.get());
    std::vector<int> numbers;
    for (int i = 0; i < 100; i++) numbers.push_back(i);
    probe("vector", &numbers[99]);
}

int main(int count, char **) {
    user();
    if (count > 1) return 0;
    try {
        volatile size_t too_much = size_t(1) << 60;
        KEEP(new char[too_much]);
    } catch (const std::bad_alloc &) {
        return 0;
    }
    return 1;
}
