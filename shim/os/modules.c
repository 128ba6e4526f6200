#include "os/modules.h"

void module_add_note(struct module *module, uint32_t kind, uint32_t value) {
    if (kind >= NOTE_COUNT || value == 0 || value > INT32_MAX)
        return;
    if ((long)value > module->noted[kind])
        module->noted[kind] = (long)value;
    if ((long)value < module->lowest_noted[kind] || !module->lowest_noted[kind])
        module->lowest_noted[kind] = (long)value;
}

void module_add_import(struct arena *arena, struct module *module, const char *name, const char *library) {
    struct import *import =
        starts_with(name, "cu") || starts_with(name, "__cuda") ? arena_alloc(arena, sizeof *import) : NULL;
    if (import) {
        *import = (struct import){arena_copy(arena, name), library};
        list_add(arena, &module->imports, import);
    }
}
