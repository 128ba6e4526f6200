#include "slots.h"

void spoil_registers(void);

binding_watcher *watch_binding;

static struct arguments give_back(NINE(long i), NINE(pair v)) {
    return (struct arguments){{NINE(i)}, {NINE(v)}};
}

void *resolve_slot(const struct slot *slot) {
    watch_binding(slot);
    *(void **)((const char *)slot + slot->target_offset) = (void *)give_back;
    spoil_registers();
    return (void *)give_back;
}
