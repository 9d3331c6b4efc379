/* A second unit, for what the first only declares. */
struct hidden { long first, second; } *last_hidden;

void consume(void *pointer) { last_hidden = pointer; }
