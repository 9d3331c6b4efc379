// `//=` lists the fields that a line touches. `//+` says what a line allocates.
#include <array>
#include <atomic>
#include <list>
#include <memory>
#include <string>
#include <vector>

#define KERNEL __attribute__((noinline))
/* Keeps a load from being merged into the instruction of another line. */
#define FENCE __asm__ volatile("" : "+r"(sum) : : "memory")

extern "C" void consume(void *);

namespace shop {
struct Order { long id; double price; int quantity; char note[44]; };
}
using shop::Order;

struct Counters { std::atomic<long> hits, misses; };
struct Slot { int key; long value; };
struct Named { long name; };
struct Entity { virtual ~Entity() {} long id; };
struct Player : Entity, Named {
    int score;
    Counters counters;
    std::array<Slot, 4> slots;
    long total(int i) const;
};
struct Book {
    long version;
    std::vector<Order> orders;
    std::unique_ptr<Player> owner;
    std::shared_ptr<Counters> counters;
};
struct Label { long id; std::string text; long uses; };
struct Widget { long a, b; Widget(); };

KERNEL long Player::total(int i) const {
    long sum = id; FENCE;                               //= Player.id
    sum = sum * 3 + name; FENCE;                        //= Player.name
    sum = sum * 3 + score; FENCE;                       //= Player.score
    sum += counters.misses.load(); FENCE;               //= Player.counters.misses
    return sum + slots[i].value;                        //= Player.slots[].value
}

KERNEL double ranged(const std::vector<Order> &orders) {
    double sum = 0;
    for (const Order &order : orders)
        sum += order.price;                             //= shop::Order.price
    return sum;
}

KERNEL long indexed(Book &book, size_t i) {
    return book.orders[i].quantity;                     //= Book.orders shop::Order.quantity
}

KERNEL long last(Book &book) {
    return book.orders.back().quantity;                 //= Book.orders shop::Order.quantity
}

KERNEL int through_pointers(Book &book) {
    book.counters->misses.fetch_add(1);                 //= Book.counters Counters.misses
    return book.owner->score;                           //= Book.owner Player.score
}

KERNEL long listed(const std::list<Slot> &slots) {
    long sum = 0;
    for (const Slot &slot : slots)
        sum += slot.value;                              //= Slot.value
    return sum;
}

KERNEL size_t labelled(const Label &label) {
    return label.text.size();                           //= Label.text
}

KERNEL Widget::Widget() : a(1), b(2) { consume(this); }

KERNEL void sized(size_t count) {
    std::vector<Slot> slots(count);                     //+ sized
    consume(&slots);
}

KERNEL void grow(Book &book, const Order &order) {
    book.orders.push_back(order);                       //+ grown
    consume(0);
}

KERNEL void share(Book &book) {
    auto counters = std::make_shared<Counters>();       //+ shared
    book.counters = counters;
}

KERNEL void plain() {
    Slot *slot = new Slot;                              //+ plain
    consume(slot);
    consume(new Widget);                                //+ constructed
    consume(0);
}

KERNEL void unique(Book &book) {
    book.owner = std::make_unique<Player>();            //+ unique
}

int main() {
    Book book{};
    consume(&book);
}
