/* `//=` lists the fields that a line touches. `//+` says what a line allocates. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noinline))
/* Keeps a load from being merged into the instruction of another line. */
#define FENCE __asm__ volatile("" : "+r"(sum) : : "memory")

struct stats { uint64_t hits, misses; };
struct slot { uint32_t key; double value; };
typedef struct {
    int id;
    struct stats stats;
    struct slot slots[8];
    short grid[3][5];
    union { long integer; double real; } number;
    unsigned dirty : 1, pinned : 1, : 6, age : 8;
    _Atomic long users;
    pthread_mutex_t lock;
} Cache;
struct order { long id; double price; int quantity; char note[44]; };
struct book { size_t count; struct order *orders; struct book *next; };
struct tree { struct tree *left, *right; long key; };
struct text { size_t length; uint32_t letters[]; };
struct queue { int count, limit, marks[8]; struct slot slots[]; };
struct shape { int kind; long references; };
struct circle { struct shape shape; double radius; };
struct square { struct shape shape; long side; };
struct hidden;

struct slot table[64];
struct book *current;
__thread struct stats per_thread;
void consume(void *);

KERNEL long nested(Cache *cache, int i, int j) {
    long sum = cache->stats.misses; FENCE;              //= Cache.stats.misses
    sum += cache->slots[i].key; FENCE;                  //= Cache.slots[].key
    sum += cache->grid[i][j]; FENCE;                    //= Cache.grid[][]
    sum += cache->number.integer; FENCE;                //= Cache.number
    sum += cache->pinned; FENCE;                        //= Cache.dirty|pinned
    atomic_fetch_add(&cache->users, 1);                 //= Cache.users
    return sum;
}

KERNEL double strength_reduced(struct order *orders, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        if (orders[i].quantity > 3)                     //= order.quantity
            sum += orders[i].price;                     //= order.price
    }
    return sum;
}

KERNEL long backwards(struct order *orders, int count) {
    long sum = 0;
    while (count--)
        sum = sum * 31 + orders[count].quantity;        //= order.quantity
    return sum;
}

KERNEL long through_members(struct book *book, size_t i) {
    long sum = 0;
    while (book) {
        sum += book->orders[i].quantity; FENCE;         //= book.orders order.quantity
        book = book->next;                              //= book.next
    }
    return sum;
}

KERNEL long search(struct tree *node, long key) {
    while (node->key != key)                            //= tree.key
        node = key & 1 ? node->left : node->right, key >>= 1; //= tree.left tree.right
    return key;
}

KERNEL long from_globals(size_t i) {
    long sum = table[i].value; FENCE;                   //= slot.value
    return sum + current->count;                        //= book.count
}

KERNEL struct book *find_book(size_t i) { return current + i; }

KERNEL size_t from_result(size_t i) {
    return (size_t)find_book(i)->next + 1;              //= book.next
}

KERNEL uint32_t flexible(struct text *text, size_t i) {
    long sum = text->letters[i]; FENCE;                 //= text.letters[]
    return sum;
}

KERNEL long second_argument(struct order **arguments) {
    long sum = arguments[1]->id; FENCE;                 //= order.id
    return sum;
}

KERNEL long newest(struct queue *queue, long count) {
    long sum = queue->slots[count - 1].key; FENCE;      //= queue.slots[].key
    return sum;
}

KERNEL long in_frame(void) {
    struct stats local;
    consume(&local);
    return local.misses;                                //= stats.misses
}

KERNEL long spilled(struct order *a, struct order *b, struct order *c, struct order *d,
                    struct order *e, struct order *f, struct slot *g, struct tree *h, int n) {
    long sum = 0;
    for (int i = 0; i < n; i++) {
        consume(0);
        sum += a[i].id + b[i].id + c[i].id + d[i].id + e[i].id + f[i].id; //= order.id
        sum += g[i].key;                                //= slot.key
        sum += h[i].key;                                //= tree.key
    }
    return sum;
}

KERNEL double cast_by_kind(struct shape *shape, int round) {
    if (round) {
        struct circle *circle = (struct circle *)shape;
        return circle->radius;                          //= circle.radius
    }
    return ((struct square *)shape)->side;              //= ?
}

KERNEL long cast_from_bytes(char *bytes, size_t i) {
    return ((struct order *)bytes)[i].quantity;         //= ?
}

KERNEL long declared_only(struct hidden *hidden) {
    return ((long *)hidden)[1];                         //= hidden.second
}

KERNEL void *xmalloc(size_t size) {
    void *block = malloc(size);                         //+ xmalloc
    if (!block) abort();
    return block;
}

KERNEL void *counted_malloc(size_t size) {
    size_t *block = malloc(size + 16);                  //+ counted
    *block = size;
    return block + 2;
}

KERNEL void allocate(struct book *book, size_t count) {
    struct tree *root = malloc(sizeof *root);           //+ direct
    consume(root);
    book->orders = calloc(count, sizeof(struct order)); //+ member
    struct slot *slots = xmalloc(count * sizeof *slots); //+ wrapped
    consume(slots);
    struct stats *totals = counted_malloc(sizeof *totals); //+ headed
    consume(totals);
    consume(malloc(count));                             //+ untyped
    consume(0);
}

KERNEL void insert(struct book **buckets, size_t hash, struct book *last) {
    struct book *entry = malloc(sizeof *entry);         //+ bucket
    buckets[hash] = entry;
    consume(0);
    struct book *volume = malloc(sizeof *volume);       //+ link
    last->next = volume;
    consume(0);
}

struct finder { uint32_t *hash, *son; };

KERNEL int reuse(struct finder *finder, size_t count) {
    uint32_t *any = finder->hash;
    if (!any) {
        finder->son = any = malloc(count);              //+ joined
        if (!any) return 1;
    }
    consume(any);
    return any[count];
}

int main(void) { return per_thread.hits; }
